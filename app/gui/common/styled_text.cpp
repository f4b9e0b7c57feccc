#include "app/gui/common/styled_text.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"

#include <QHeaderView>
#include <QPainter>
#include <QScrollBar>
#include <QTextCursor>
#include <QTextDocument>
#include <QTreeWidget>

namespace ckptscope::gui {
namespace {

void layOut(QTextDocument& document, const QModelIndex& index, int width)
{
    document.setDocumentMargin(3);
    QTextCursor cursor(&document);
    for (const auto& [text, colour, font] : index.data(styledTextRole).value<StyledText>()) {
        QTextCharFormat format;
        format.setFont(font);
        format.setForeground(colour);
        cursor.insertText(breakable(text), format);
    }
    document.setTextWidth(width);
}

/// Which of the parts are in a longest sequence that the others have too.
std::vector<bool> sharedParts(const QStringList& parts, const QStringList& others)
{
    std::vector lengths(parts.size() + 1, std::vector<int>(others.size() + 1));
    for (qsizetype i = parts.size(); i-- > 0;) {
        for (qsizetype j = others.size(); j-- > 0;) {
            lengths[i][j] =
                parts[i] == others[j] ? lengths[i + 1][j + 1] + 1 : std::max(lengths[i + 1][j], lengths[i][j + 1]);
        }
    }
    std::vector<bool> shared(parts.size());
    for (qsizetype i = 0, j = 0; i < parts.size() && j < others.size();) {
        if (parts[i] == others[j]) {
            shared[i++] = true;
            ++j;
        } else {
            ++(lengths[i + 1][j] >= lengths[i][j + 1] ? i : j);
        }
    }
    return shared;
}

StyledText marked(const QStringList& parts, const std::vector<bool>& shared, QChar separator, const TextRun& plain,
                  const QColor& mark)
{
    QFont bold = plain.font;
    bold.setBold(true);
    StyledText runs;
    for (qsizetype i = 0; i < parts.size(); ++i) {
        if (i > 0) {
            runs << TextRun{separator, plain.colour, plain.font};
        }
        runs << (shared[i] ? TextRun{parts[i], plain.colour, plain.font} : TextRun{parts[i], mark, bold});
    }
    return runs;
}

} // namespace

StyledText shapeAgainst(const QString& shape, const QString& other)
{
    const QStringList sizes = shape.split(u'×');
    const QStringList others =
        other.isEmpty() || other == "?" || shape == "?" || shape.isEmpty() ? sizes : other.split(u'×');
    std::vector<bool> shared = sharedParts(sizes, others);
    // By place, so that a transpose shows in both.
    for (qsizetype dim = 0; sizes.size() == others.size() && dim < sizes.size(); ++dim) {
        shared[dim] = sizes[dim] == others[dim];
    }
    return marked(sizes, shared, u'×', {shape, theme().muted, QFont()}, theme().shape);
}

void paintLine(QPainter& painter, const QRect& area, StyledText text, Qt::Alignment alignment)
{
    const auto widthOf = [](const TextRun& run) { return QFontMetrics(run.font).horizontalAdvance(run.text); };
    int room = area.width();
    for (qsizetype i = text.size(); i-- > 0; room -= widthOf(text[i])) {
        const QFontMetrics metrics(text[i].font);
        if (widthOf(text[i]) + (i > 0 ? metrics.horizontalAdvance(u'…') : 0) > room) {
            text[i].text = metrics.elidedText(u'…' + text[i].text, Qt::ElideLeft, room);
            text.remove(0, std::exchange(i, 0));
        }
    }
    int x = area.left() + (alignment.testFlag(Qt::AlignRight) ? room : 0);
    painter.save();
    for (const TextRun& run : text) {
        painter.setFont(run.font);
        painter.setPen(run.colour);
        painter.drawText(QRect(x, area.top(), area.width(), area.height()), Qt::AlignVCenter, run.text);
        x += widthOf(run);
    }
    painter.restore();
}

void setWrapped(QTreeWidgetItem& item, int column, const StyledText& text)
{
    QString plain;
    for (const TextRun& run : text) {
        plain += run.text;
    }
    item.setData(column, styledTextRole, QVariant::fromValue(text));
    item.setData(column, Qt::AccessibleTextRole, plain);
}

WrappingDelegate::WrappingDelegate(QTreeView* view, int column) : QStyledItemDelegate(view), m_view(view)
{
    view->setItemDelegateForColumn(column, this);
    view->setUniformRowHeights(false);
    view->setVerticalScrollMode(QAbstractItemView::ScrollPerPixel);
    // A scroll bar that came and went would change the width, and so the height, without end.
    view->setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
    QScrollBar* bar = view->verticalScrollBar();
    bar->setEnabled(false);
    connect(bar, &QScrollBar::rangeChanged, bar, [bar](int least, int most) { bar->setEnabled(most > least); });
    connect(
        view->header(), &QHeaderView::sectionResized, this,
        [view, column](int section) {
            if (section == column) {
                view->doItemsLayout();
            }
        },
        Qt::QueuedConnection);
}

void WrappingDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    QStyledItemDelegate::paint(painter, option, index);
    QTextDocument document;
    layOut(document, index, option.rect.width());
    painter->save();
    painter->translate(option.rect.left(), option.rect.top() + (option.rect.height() - document.size().height()) / 2);
    document.drawContents(painter);
    painter->restore();
}

QSize WrappingDelegate::sizeHint(const QStyleOptionViewItem& /*option*/, const QModelIndex& index) const
{
    QTextDocument document;
    int indent = index.column() == 0 && m_view->rootIsDecorated() ? m_view->indentation() : 0;
    for (QModelIndex above = index.parent(); index.column() == 0 && above.isValid(); above = above.parent()) {
        indent += m_view->indentation();
    }
    layOut(document, index, m_view->columnWidth(index.column()) - indent);
    return document.size().toSize();
}

} // namespace ckptscope::gui
