#pragma once

#include <QScrollBar>

#include <functional>
#include <vector>

namespace ckptscope::gui {

/// A list's scroll bar, which also shows where in the whole list the problems are. A click goes straight there.
class OverviewBar : public QScrollBar {
public:
    /// Lines, and the colour of what is wrong there.
    using Problems = std::vector<std::pair<int, QColor>>;

    /// The list scrolls by pixels.
    OverviewBar(int lineHeight, std::function<Problems()> problems);

    void invalidate();
    QSize sizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;

private:
    /// For each pixel; invalid where there is no problem.
    const std::vector<QColor>& marks();
    /// Pixels of the bar for each pixel of the list.
    double scale() const;
    QRectF handle() const;

    int m_lineHeight;
    std::function<Problems()> m_problems;
    std::vector<QColor> m_marks;
    double m_marksScale = 0;
    /// From the handle's top to where it is held.
    double m_grip = 0;
};

} // namespace ckptscope::gui
