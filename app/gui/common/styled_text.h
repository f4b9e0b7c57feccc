#pragma once

#include <QColor>
#include <QFont>
#include <QList>
#include <QStyledItemDelegate>

class QTreeView;

namespace ckptscope::gui {

/// Plain text in one style. Unlike HTML, it needs no escaping.
struct TextRun {
    QString text;
    QColor colour;
    QFont font;
};
using StyledText = QList<TextRun>;

/// Draws a column's StyledText, wrapped to its width. Keys break after their dots.
class WrappingDelegate : public QStyledItemDelegate {
public:
    static constexpr int role = Qt::UserRole + 100;

    /// Installs itself.
    WrappingDelegate(QTreeView* view, int column);

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;

private:
    QTreeView* m_view;
};

} // namespace ckptscope::gui
