#pragma once

#include <QColor>
#include <QFont>
#include <QList>
#include <QStyledItemDelegate>

class QTreeView;
class QTreeWidgetItem;

namespace ckptscope::gui {

/// Plain text in one style. Unlike HTML, it needs no escaping.
struct TextRun {
    QString text;
    QColor colour;
    QFont font;
};
using StyledText = QList<TextRun>;
/// Where the delegates here look for it.
constexpr int styledTextRole = Qt::UserRole + 100;

/// A shape in which the dimensions that the other lacks stand out. None do if that is empty.
StyledText shapeAgainst(const QString& shape, const QString& other);

/// On one line, losing its start if it is too long.
void paintLine(QPainter& painter, const QRect& area, StyledText text, Qt::Alignment alignment = Qt::AlignLeft);
/// For a WrappingDelegate, and for screen readers.
void setWrapped(QTreeWidgetItem& item, int column, const StyledText& text);

/// Draws a column's StyledText, wrapped to its width. Keys break after their dots.
class WrappingDelegate : public QStyledItemDelegate {
public:
    /// Installs itself.
    WrappingDelegate(QTreeView* view, int column);

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;

private:
    QTreeView* m_view;
};

} // namespace ckptscope::gui
