#include "app/gui/compare/key_painting.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/compare/key_tree_model.h"

#include <QPainter>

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

KeyDelegate::KeyDelegate(const KeyTreeModel& model, QObject* parent)
    : QStyledItemDelegate(parent),
      m_model(model),
      m_keyFont(keyFont()),
      m_rowHeight(QFontMetrics(m_keyFont).height() + 9)
{
}

void KeyDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    const StatusSet statuses = m_model.stateOf(KeyTreeModel::rowOf(index)).statuses;
    const bool isKeyColumn = index.column() == KeyTreeModel::KeyColumn;
    QFont font = isKeyColumn ? m_keyFont : option.font;
    font.setStrikeOut(isKeyColumn && !statuses.empty() && statuses.worst() == Status::Excluded);
    font.setBold(index.column() == KeyTreeModel::ShapeColumn && statuses.has(Status::ShapeMismatch));

    const QRect area = option.rect.adjusted(isKeyColumn ? 0 : padding, 0, -padding, 0);
    const QFontMetrics metrics(font);
    const QString text = metrics.elidedText(index.data().toString(), Qt::ElideMiddle, area.width());
    painter->save();
    painter->setFont(font);
    painter->setPen(index.data(Qt::ForegroundRole).value<QColor>());
    painter->drawText(area, index.data(Qt::TextAlignmentRole).toInt(), text);
    if (isKeyColumn) {
        paintOtherProblems(*painter, area.adjusted(metrics.horizontalAdvance(text), 0, 0, 0), statuses);
    }
    painter->restore();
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
