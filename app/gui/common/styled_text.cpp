#include "app/gui/common/styled_text.h"

#include "app/gui/common/text.h"

#include <QHeaderView>
#include <QPainter>
#include <QScrollBar>
#include <QTextCursor>
#include <QTextDocument>
#include <QTreeView>

namespace ckptscope::gui {
namespace {

void layOut(QTextDocument& document, const QModelIndex& index, int width)
{
    document.setDocumentMargin(3);
    QTextCursor cursor(&document);
    for (const auto& [text, colour, font] : index.data(WrappingDelegate::role).value<StyledText>()) {
        QTextCharFormat format;
        format.setFont(font);
        format.setForeground(colour);
        cursor.insertText(breakable(text), format);
    }
    document.setTextWidth(width);
}

} // namespace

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
    layOut(document, index, m_view->columnWidth(index.column()));
    return document.size().toSize();
}

} // namespace ckptscope::gui
