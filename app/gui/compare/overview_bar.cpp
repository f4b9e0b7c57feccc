#include "app/gui/compare/overview_bar.h"

#include "app/gui/common/theme.h"

#include <QMouseEvent>
#include <QPainter>

namespace ckptscope::gui {
namespace {

constexpr int barWidth = 14;
constexpr int leastMark = 3;
constexpr double leastHandle = 16;

} // namespace

OverviewBar::OverviewBar(int lineHeight, std::function<Problems()> problems)
    : m_lineHeight(lineHeight), m_problems(std::move(problems))
{
    setAccessibleName(tr("Overview of the problems"));
    setFixedWidth(barWidth);
}

QSize OverviewBar::sizeHint() const
{
    return {barWidth, QScrollBar::sizeHint().height()};
}

void OverviewBar::invalidate()
{
    m_marks.clear();
    update();
}

double OverviewBar::scale() const
{
    return static_cast<double>(height()) / std::max(maximum() + pageStep(), 1);
}

QRectF OverviewBar::handle() const
{
    const double length = std::max(pageStep() * scale(), leastHandle);
    return {0.5, std::min(value() * scale(), height() - length) + 0.5, width() - 1.0, length - 1};
}

const std::vector<QColor>& OverviewBar::marks()
{
    if (std::ssize(m_marks) == height() && m_marksScale == scale()) {
        return m_marks;
    }
    m_marksScale = scale();
    m_marks.assign(height(), {});
    const double lineHeight = m_lineHeight * scale();
    const int length = std::max(qRound(lineHeight), leastMark);
    for (const auto& [line, colour] : m_problems()) {
        const int top = std::min(qRound(line * lineHeight), height() - length);
        for (int y = std::max(top, 0); y < top + length; ++y) {
            m_marks[y] = m_marks[y] == theme().bad ? m_marks[y] : colour; // nothing milder covers the worst
        }
    }
    return m_marks;
}

void OverviewBar::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.fillRect(rect(), theme().card);
    int y = 0;
    for (const QColor& colour : marks()) {
        if (colour.isValid()) {
            painter.fillRect(4, y, width() - 8, 1, colour);
        }
        ++y;
    }
    if (maximum() > 0) {
        QColor glass = theme().muted;
        glass.setAlphaF(0.18F);
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(theme().tint(theme().muted, 0.6));
        painter.setBrush(glass);
        painter.drawRoundedRect(handle(), 3, 3);
    }
}

void OverviewBar::mousePressEvent(QMouseEvent* event)
{
    if (event->button() == Qt::LeftButton) {
        m_grip =
            handle().contains(event->position()) ? event->position().y() - value() * scale() : pageStep() * scale() / 2;
        setSliderDown(true);
        mouseMoveEvent(event);
    }
}

void OverviewBar::mouseMoveEvent(QMouseEvent* event)
{
    if (isSliderDown()) {
        setSliderPosition(qRound((event->position().y() - m_grip) / scale()));
    }
}

void OverviewBar::mouseReleaseEvent(QMouseEvent* /*event*/)
{
    setSliderDown(false);
}

} // namespace ckptscope::gui
