#pragma once

#include "app/gui/compare/overview_bar.h"
#include "app/gui/compare/trees/expansion.h"

#include <QTreeView>

namespace ckptscope::gui {

class GapHeader;
class KeyDelegate;

/// One side's tree. Rows are KeyTree rows throughout; given one that is folded away, it acts on its stand-in.
class KeyTreeView : public QTreeView {
    Q_OBJECT

public:
    explicit KeyTreeView(Side side);

    Side side() const { return m_model->side(); }
    const KeyTreeModel& keys() const { return *m_model; }
    void setContents(const Shown& shown, RowLayout layout);
    /// The slow part of setContents, which another thread can do while this one waits.
    RowLayout layoutFor(const Shown& shown) const;
    void setPreview(const PreviewPtr& preview);

    void toggleFold(int row);
    void setFoldOpen(int scope, bool isOpen);
    int rowHeight() const { return m_rowHeight; }
    /// Shown while there are no rows.
    void setPlaceholder(const QString& text);

    int currentRow() const { return KeyTreeModel::rowOf(currentIndex()); }
    /// The selected rows, in the order in which they were picked.
    const std::vector<int>& pickedRows() const { return m_picked; }
    /// Selects again the row that was last selected, if none is now.
    void restorePick();
    int rowAt(QPoint globalPosition) const;
    /// Opens the scopes above a row. Returns false if it is filtered out.
    bool reveal(int row);
    /// Reveals and selects it.
    void goTo(int row);

    /// The line on which a row, or the closed scope that hides it, is drawn; -1 if it is filtered out.
    int lineOf(int row) const { return m_expansion.lineOf(row); }
    /// The middle of a line, in the window's coordinates. It may be off screen.
    int yOfLine(int line) const;
    /// The part of the window that shows rows.
    QRect rowArea() const;
    /// Reveals a row and scrolls it to `y`, past either end of the list if need be.
    void level(int row, int y);
    void scrollBy(int pixels);

    void setPartnerRow(int row);
    /// The row being dragged or marked, or pointed at.
    void setPointedRow(int row);

signals:
    void currentRowChanged(int row);
    void pickedRowsChanged();
    /// Rows have moved to other lines.
    void linesChanged();
    void scrolled();
    void foldToggled(int scope, bool isOpen);

    void dragMoved(int row, QPoint globalPosition);
    void dragEnded();

protected:
    void drawRow(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    /// Unlike QTreeView's, it puts no cursor on the first row.
    void focusInEvent(QFocusEvent* /*event*/) override { viewport()->update(); }
    void wheelEvent(QWheelEvent* event) override;
    void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;
    void selectionChanged(const QItemSelection& selected, const QItemSelection& deselected) override;
    void scrollContentsBy(int dx, int dy) override;
    void resizeEvent(QResizeEvent* event) override;
    void updateGeometries() override;

private:
    OverviewBar::Problems problems() const;
    void noteExpansion(const QModelIndex& index, bool open);
    QRect nameCell(const QModelIndex& index) const;
    bool isOnFoldButton(QPoint position) const;

    KeyTreeModel* m_model;
    KeyDelegate* m_delegate;
    Expansion m_expansion;
    GapHeader* m_header = nullptr;
    int m_rowHeight = 0;
    /// How far the list may scroll, beyond its natural end.
    int m_reach = 0;
    QString m_placeholder;
    std::set<int> m_unfolded;
    PreviewPtr m_preview;

    std::vector<int> m_picked;
    int m_lastPicked = KeyTree::none;
    int m_partnerRow = KeyTree::none;
    int m_pointedRow = KeyTree::none;
    int m_pressedRow = KeyTree::none;
    QPoint m_pressPosition;
    bool m_dragging = false;
};

} // namespace ckptscope::gui
