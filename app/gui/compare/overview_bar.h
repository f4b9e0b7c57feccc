#pragma once

#include "core/remap/status.h"

#include <QScrollBar>

#include <optional>

namespace ckptscope::gui {

class KeyTreeView;

/// A tree's scroll bar, which also shows where in the whole list the problems are. A click goes straight there.
class OverviewBar : public QScrollBar {
public:
    explicit OverviewBar(KeyTreeView* view);

    void invalidate();
    QSize sizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;

private:
    /// For each pixel, the worst status there.
    const std::vector<std::optional<Status>>& marks();
    /// Pixels of the bar for each pixel of the list.
    double scale() const;
    QRectF handle() const;

    KeyTreeView* m_view;
    std::vector<std::optional<Status>> m_marks;
    double m_marksScale = 0;
    /// From the handle's top to where it is held.
    double m_grip = 0;
};

} // namespace ckptscope::gui
