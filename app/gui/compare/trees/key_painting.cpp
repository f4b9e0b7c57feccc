#include "app/gui/compare/trees/key_painting.h"

#include "app/gui/common/styled_text.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/compare/trees/key_tree_model.h"

#include <QPainter>
#include <QTreeView>

namespace ckptscope::gui {
namespace {

constexpr int padding = 5;

/// A scope shows its worst status in the gutter, and any other problems after its name.
void paintOtherProblems(QPainter& painter, QRect area, StatusSet statuses)
{
    for (const Status status : allStatuses) {
        if (isProblem(status) && statuses.has(status) && status != statuses.worst()) {
            const QString symbol = " " + shown(namesOf(status).symbol);
            painter.setPen(theme().colourOf(status));
            painter.drawText(area, Qt::AlignVCenter, symbol);
            area.setLeft(area.left() + painter.fontMetrics().horizontalAdvance(symbol));
        }
    }
}

} // namespace

void paintBackdrop(QPainter& painter, const QRect& line, const RowStatus& status, RowEmphasis emphasis)
{
    painter.save();
    if (const bool isChosen = emphasis.isSelected || emphasis.isPointed; isChosen || emphasis.isPartner) {
        painter.fillRect(line, theme().tint(theme().accent, isChosen ? 0.22 : 0.11));
    } else if (status.isTinted) {
        painter.fillRect(line, theme().wash(status.colour));
    }
    if (emphasis.isPreviewed) {
        paintOutlook(painter, line);
    }
    if (emphasis.isPointed || emphasis.hasFocus) {
        painter.setPen(QPen(theme().accent, 1, emphasis.isPointed ? Qt::DashLine : Qt::SolidLine));
        painter.drawRect(line.adjusted(0, 0, -1, -1));
    }
    if (!status.symbol.isEmpty()) {
        QFont bold;
        bold.setBold(true);
        painter.setFont(bold);
        painter.setPen(status.colour);
        painter.drawText(QRect(0, line.top(), line.height(), line.height()), Qt::AlignCenter, status.symbol);
    }
    painter.restore();
}

void fitColumns(QTreeView& view, const KeyTreeModel& keys)
{
    QFont bold = view.font();
    bold.setBold(true);
    const QFontMetrics metrics(bold);
    constexpr int margins = 12;
    constexpr qsizetype mostLetters = 18;
    constexpr size_t mostRows = 2000;
    const auto sampled = static_cast<int>(std::min(keys.comparison().rows[keys.side()].size(), mostRows));
    for (const int column : {KeyTreeModel::ShapeColumn, KeyTreeModel::TypeColumn}) {
        QString longest = keys.headerData(column, Qt::Horizontal, Qt::DisplayRole).toString();
        if (column == KeyTreeModel::ShapeColumn && sampled > 0 && (*keys.tree())[KeyTree::top].hasShapeless) {
            longest = KeyTreeModel::tr("unverified");
        }
        for (int row = 1; row < sampled; ++row) {
            const QString text = keys.textOf(row, column).left(mostLetters);
            longest = text.size() > longest.size() ? text : longest;
        }
        view.setColumnWidth(column, metrics.horizontalAdvance(longest) + margins);
    }
    view.setColumnWidth(KeyTreeModel::ParametersColumn, view.fontMetrics().horizontalAdvance("000.0 M") + margins);
}

KeyDelegate::KeyDelegate(const KeyTreeModel& model, QObject* parent)
    : QStyledItemDelegate(parent), m_model(model), m_keyFont(keyFont()), m_rowHeight(keyRowHeight())
{
}

void KeyDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    const int row = KeyTreeModel::rowOf(index);
    const QString text = index.data().toString();
    if (index.column() == KeyTreeModel::ShapeColumn) {
        paintLine(*painter, option.rect.adjusted(padding, 0, -padding, 0), shapeAgainst(text, m_model.otherShape(row)),
                  Qt::AlignRight);
        return;
    }
    const StatusSet statuses = m_model.stateOf(row).statuses;
    const bool isKeyColumn = index.column() == KeyTreeModel::KeyColumn;
    QFont font = isKeyColumn ? m_keyFont : option.font;
    font.setStrikeOut(isKeyColumn && !statuses.empty() && statuses.worst() == Status::Excluded);

    const QRect area = option.rect.adjusted(isKeyColumn ? 0 : padding, 0, -padding, 0);
    const QRect button = isKeyColumn ? foldButton(option.rect, row) : QRect();
    const QFontMetrics metrics(font);
    const QString fitting = metrics.elidedText(text, Qt::ElideMiddle, area.width() - button.width());
    painter->save();
    painter->setFont(font);
    painter->setPen(index.data(Qt::ForegroundRole).value<QColor>());
    painter->drawText(area, index.data(Qt::TextAlignmentRole).toInt(), fitting);
    if (isKeyColumn) {
        const int end = button.isEmpty() ? metrics.horizontalAdvance(fitting) : button.right() - area.left();
        paintOtherProblems(*painter, area.adjusted(end, 0, 0, 0), statuses);
    }
    if (!button.isEmpty()) {
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setPen(theme().border);
        painter->setBrush(theme().window);
        painter->drawRoundedRect(QRectF(button).adjusted(0.5, 0.5, -0.5, -0.5), 5, 5);
        painter->setFont(smallFont());
        painter->setPen(theme().accent);
        painter->drawText(button, Qt::AlignCenter, foldText(row));
    }
    painter->restore();
}

QString KeyDelegate::foldText(int row) const
{
    const RowLayout::Fold* fold = m_model.layout().foldAt(row);
    return fold ? QString("×%1").arg(fold->members.size()) : tr("fold");
}

QRect KeyDelegate::foldButton(const QRect& cell, int row) const
{
    if (m_model.layout().scopeToToggle(row) == KeyTree::none) {
        return {};
    }
    const int width = QFontMetrics(smallFont()).horizontalAdvance(foldText(row)) + 2 * padding;
    const int label = QFontMetrics(m_keyFont).horizontalAdvance(m_model.textOf(row, KeyTreeModel::KeyColumn));
    return {cell.left() + std::min(label + padding, cell.width() - width), cell.top() + 2, width, cell.height() - 4};
}

QSize KeyDelegate::sizeHint(const QStyleOptionViewItem& /*option*/, const QModelIndex& /*index*/) const
{
    return {m_rowHeight, m_rowHeight};
}

GapHeader::GapHeader(int titleHeight, QWidget* parent) : QHeaderView(Qt::Horizontal, parent), m_titleHeight(titleHeight)
{
    setFixedHeight(m_titleHeight);
}

void GapHeader::setGap(int gap)
{
    m_gap = gap;
    setFixedHeight(m_titleHeight + gap);
    emit geometriesChanged();
}

void GapHeader::paintSection(QPainter* painter, const QRect& rect, int section) const
{
    const QRect title(rect.left(), rect.top(), rect.width(), m_titleHeight);
    painter->fillRect(rect, theme().card);
    painter->setPen(theme().muted);
    painter->drawText(title.adjusted(section == 0 ? m_titleHeight : padding, 0, -padding, 0),
                      model()->headerData(section, orientation(), Qt::TextAlignmentRole).toInt(),
                      model()->headerData(section, orientation()).toString());
    painter->fillRect(QRect(title.left(), title.bottom(), title.width(), 1), theme().border);
}

} // namespace ckptscope::gui
