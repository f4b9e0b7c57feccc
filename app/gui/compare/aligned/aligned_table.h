#pragma once

#include "app/gui/compare/aligned/aligned_painter.h"

#include <QTableView>

namespace ckptscope::gui {

class OverviewBar;

/// The lines of an Alignment with a cursor, a selection on each side, and the mouse and keys that work them.
class AlignedTable : public QTableView {
    Q_OBJECT

public:
    AlignedTable();

    AlignedModel& lines() const { return *m_model; }
    const Alignment& alignment() const { return m_model->alignment(); }
    /// Keeps the cursor, the selection and the scroll position on the rows that they are on.
    void change(const std::function<void(Alignment&)>& act);

    /// -1 if there is no cursor.
    int currentLine() const { return currentIndex().row(); }
    /// The cursor's column or, where that is empty and nothing is being mapped, the other.
    Side currentSide() const;
    const std::vector<int>& selectedLines(Side side) const { return m_selected[side]; }
    /// Selects that cell alone; -1 selects nothing.
    void select(int line, Side side);
    void moveCursorTo(int line, Side side);
    /// -1 if the position is not on a line, or is in the other side's column.
    int lineAt(Side side, QPoint globalPosition) const;
    std::pair<int, Side> pressed() const { return {m_pressedLine, m_pressedSide}; }
    void setOpen(int line, bool isOpen);

    void setPointing(std::optional<PerSide<int>> rows);
    void setPreview(const PreviewPtr& preview);

signals:
    void cursorMoved();
    void dragMoved(QPoint globalPosition);
    void dragEnded();
    void keyActivated();

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void focusInEvent(QFocusEvent* event) override;
    bool focusNextPrevChild(bool next) override;

private:
    AlignedPainter::Emphasis emphasisOf(const QModelIndex& index) const;
    void fitColumns();
    Side sideWithRow(int line, Side wanted) const;
    /// As a click with these modifiers does.
    void choose(int line, Side side, Qt::KeyboardModifiers modifiers);
    bool isOnArrow(QPoint position) const;
    bool isOnFoldButton(QPoint position) const;

    AlignedModel* m_model;
    AlignedPainter* m_painter;
    OverviewBar* m_overview;
    /// In the order in which they were selected.
    PerSide<std::vector<int>> m_selected;
    /// What a click on the other side has deselected. It comes back if that click starts a group.
    PerSide<int> m_lastSelected{-1, -1};
    std::optional<PerSide<int>> m_pointing;
    PreviewPtr m_preview;
    int m_pressedLine = -1;
    Side m_pressedSide = Side::Checkpoint;
    QPoint m_pressPosition;
    bool m_dragging = false;
};

} // namespace ckptscope::gui
