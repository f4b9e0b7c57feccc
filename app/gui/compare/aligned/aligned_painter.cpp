#include "app/gui/compare/aligned/aligned_painter.h"

#include "app/gui/common/styled_text.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/compare/aligned/how.h"

#include <QPainter>

namespace ckptscope::gui {
namespace {

constexpr int padding = 6;

} // namespace

AlignedPainter::AlignedPainter(const AlignedModel& model, std::function<Emphasis(const QModelIndex&)> emphasisOf,
                               QObject* parent)
    : QStyledItemDelegate(parent),
      m_model(model),
      m_emphasisOf(std::move(emphasisOf)),
      m_keyFont(keyFont()),
      m_rowHeight(keyRowHeight())
{
}

int AlignedPainter::indentOf(const AlignedLine& line) const
{
    return line.kind == AlignedLine::Kind::Heading ? padding : m_rowHeight + line.depth * m_rowHeight * 3 / 5;
}

QRect AlignedPainter::foldButton(const QRect& cell, const AlignedLine& line) const
{
    const QString text = m_model.foldText(line);
    const int width = QFontMetrics(smallFont()).horizontalAdvance(text) + 2 * padding;
    return text.isEmpty() ? QRect() : QRect(cell.left() + padding, cell.top() + 2, width, cell.height() - 4);
}

void AlignedPainter::paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    const AlignedLine& line = m_model.line(index.row());
    const RowStatus how = howOf(m_model.alignment(), m_model.line(index.row() - line.part));
    const Emphasis emphasis = m_emphasisOf(index);
    const QRect& cell = option.rect;
    painter->save();
    if (emphasis.outlook != Outlook::Same) {
        paintOutlook(*painter, cell);
    } else if (emphasis.isSelected || emphasis.isPointed || emphasis.isBeside) {
        painter->fillRect(cell, theme().tint(theme().accent, emphasis.isSelected || emphasis.isPointed ? 0.26 : 0.12));
    } else if (line.kind == AlignedLine::Kind::Heading) {
        painter->fillRect(cell, theme().window);
    } else if (how.isTinted || how.symbol == damageSymbol) {
        painter->fillRect(cell, theme().wash(how.colour));
    }
    if (index.column() != AlignedModel::SourceColumn) {
        painter->fillRect(QRect(cell.left(), cell.top(), 1, cell.height()), theme().border);
    }
    if (emphasis.isPointed || emphasis.hasFocus) {
        painter->setPen(QPen(theme().accent, 1, emphasis.isPointed ? Qt::DashLine : Qt::SolidLine));
        painter->drawRect(cell.adjusted(0, 0, -1, -1));
    }
    if (index.column() != AlignedModel::HowColumn) {
        paintName(*painter, cell, line, index.column() == AlignedModel::SourceColumn ? Side::Checkpoint : Side::Model);
    } else if (line.part == 0) {
        paintHow(*painter, cell, line, how, emphasis.outlook);
    }
    painter->restore();
}

void AlignedPainter::paintName(QPainter& painter, const QRect& cell, const AlignedLine& line, Side side) const
{
    const Alignment& alignment = m_model.alignment();
    const int row = line.rows[side];
    QRect area = cell.adjusted(indentOf(line), 0, -padding, 0);
    if (side == line.side() && alignment.canOpen(line)) {
        paintArrow(painter, QPointF(area.left() - m_rowHeight * 0.4, cell.center().y() + 1), alignment.isOpen(line));
    }
    const StatusSet statuses = row > KeyTree::top ? alignment.comparison().rows[side][row].statuses : StatusSet();
    const bool isExcluded = !statuses.empty() && statuses.worst() == Status::Excluded;
    const bool isProposed = side == Side::Checkpoint && line.isProposed;
    QFont font = row > KeyTree::top ? m_keyFont : QFont();
    font.setBold(line.kind == AlignedLine::Kind::Heading && side == Side::Checkpoint);
    font.setItalic(isProposed);
    font.setStrikeOut(isExcluded && side == Side::Checkpoint);
    const QFontMetrics metrics(font);
    const QString name = m_model.nameOf(line, side);

    // The name goes first: its shape is shown only in the room that it leaves.
    const QString shape = m_model.shapeOf(line, side);
    if (metrics.horizontalAdvance(name) + QFontMetrics(QFont()).horizontalAdvance(shape) + 2 * padding <=
        area.width()) {
        const bool differs = statuses.has(Status::ShapeMismatch) && line.parts == 1;
        paintLine(painter, area, shapeAgainst(shape, differs ? m_model.shapeOf(line, opposite(side)) : QString()),
                  Qt::AlignRight);
    }
    painter.setFont(font);
    painter.setPen(row <= KeyTree::top || isExcluded ? theme().muted : isProposed ? theme().surplus : theme().text);
    painter.drawText(area, Qt::AlignVCenter, metrics.elidedText(name, Qt::ElideMiddle, area.width()));
}

void AlignedPainter::paintHow(QPainter& painter, const QRect& cell, const AlignedLine& line, const RowStatus& how,
                              Outlook outlook) const
{
    QRect area = cell.adjusted(padding, 0, -padding, 0);
    if (const QRect button = foldButton(cell, line); !button.isEmpty()) {
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(theme().border);
        painter.setBrush(theme().window);
        painter.drawRoundedRect(QRectF(button).adjusted(0.5, 0.5, -0.5, -0.5), 5, 5);
        painter.setFont(smallFont());
        painter.setPen(theme().accent);
        painter.drawText(button, Qt::AlignCenter, m_model.foldText(line));
        area.setLeft(button.right() + padding);
    }
    const bool isPreviewed = outlook != Outlook::Same;
    QFont font;
    font.setItalic(isPreviewed);
    painter.setFont(font);
    if (const ChangeBars* bars = m_model.barsFor(line); bars && !isPreviewed) {
        return bars->paint(painter, area, line.owner);
    }
    painter.setPen(isPreviewed ? theme().accent : how.colour);
    const QString text = isPreviewed ? outlookText(outlook) : (how.symbol + " " + how.words).trimmed();
    painter.drawText(area, Qt::AlignVCenter, painter.fontMetrics().elidedText(text, Qt::ElideRight, area.width()));
}

QSize AlignedPainter::sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    const AlignedLine& line = m_model.line(index.row());
    const QString text = index.data().toString();
    if (index.column() == AlignedModel::HowColumn) {
        return {option.fontMetrics.horizontalAdvance(text) + foldButton({}, line).width() + 3 * padding, m_rowHeight};
    }
    const Side side = index.column() == AlignedModel::SourceColumn ? Side::Checkpoint : Side::Model;
    return {indentOf(line) + QFontMetrics(m_keyFont).horizontalAdvance(text) +
                option.fontMetrics.horizontalAdvance(m_model.shapeOf(line, side)) + 4 * padding,
            m_rowHeight};
}

} // namespace ckptscope::gui
