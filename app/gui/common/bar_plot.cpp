#include "app/gui/common/bar_plot.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "core/values/numbers.h"

#include <QMouseEvent>
#include <QPainter>

#include <cmath>

namespace ckptscope::gui {

BarPlot::BarPlot(const QString& accessibleName)
{
    setAccessibleName(accessibleName);
    setMouseTracking(true);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
}

void BarPlot::setBars(std::vector<Bar> bars, const QString& left, const QString& right)
{
    m_bars = std::move(bars);
    m_left = left;
    m_right = right;
    m_pointed = m_current = -1;
    update();
}

void BarPlot::setLogarithmic(bool isOn)
{
    m_isLogarithmic = isOn;
    update();
}

void BarPlot::setCurrent(int bar)
{
    m_current = bar;
    setAccessibleDescription(bar < 0 ? QString() : m_bars[bar].caption);
    update();
}

int BarPlot::barAt(double x) const
{
    const auto count = static_cast<int>(m_bars.size());
    return count == 0 ? -1 : std::clamp(static_cast<int>(x * count / width()), 0, count - 1);
}

void BarPlot::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.setFont(smallFont());
    const QRect captions(0, height() - painter.fontMetrics().height(), width(), painter.fontMetrics().height());
    const double floor = captions.top() - 2;
    const auto scaled = [this](double value) { return m_isLogarithmic ? std::log1p(value) : value; };
    double most = 0;
    for (const Bar& bar : m_bars) {
        most = std::isfinite(bar.height) ? std::max(most, scaled(bar.height)) : most;
    }
    const bool hasInfinite = std::ranges::any_of(m_bars, [](const Bar& bar) { return !std::isfinite(bar.height); });
    const double step = static_cast<double>(width()) / static_cast<double>(std::max<size_t>(m_bars.size(), 1));
    for (int i = 0; i < std::ssize(m_bars); ++i) {
        const QRectF column(i * step, 0, std::max(step > 4 ? step - 1 : step, 1.0), floor);
        const bool isFinite = std::isfinite(m_bars[i].height);
        if (i == m_pointed || i == m_current) {
            painter.fillRect(column, theme().tint(theme().accent, 0.18));
        }
        if (m_bars[i].height != 0) {
            const double length =
                isFinite
                    ? std::max((floor - (hasInfinite ? captions.height() : 0)) * scaled(m_bars[i].height) / most, 2.0)
                    : floor;
            painter.fillRect(column.adjusted(0, floor - length, 0, 0),
                             isFinite ? theme().tint(theme().accent, 0.8) : theme().bad);
        }
    }
    painter.fillRect(QRectF(0, floor, width(), 1), hasFocus() ? theme().accent : theme().border);

    const auto write = [&](const QString& text, int room, Qt::Alignment alignment) {
        painter.drawText(captions, static_cast<int>(alignment),
                         painter.fontMetrics().elidedText(text, Qt::ElideLeft, room));
    };
    const int named = m_pointed >= 0 ? m_pointed : m_current;
    painter.setPen(named >= 0 ? theme().text : theme().muted);
    if (named >= 0) {
        write(m_bars[named].caption, width(), Qt::AlignHCenter);
    } else {
        write(m_left, width() / 2 - 4, Qt::AlignLeft);
        write(m_right, width() / 2 - 4, Qt::AlignRight);
    }
}

void BarPlot::mouseMoveEvent(QMouseEvent* event)
{
    m_pointed = barAt(event->position().x());
    setToolTip(m_pointed < 0 ? QString() : plainToolTip(m_bars[m_pointed].caption));
    update();
}

void BarPlot::mousePressEvent(QMouseEvent* event)
{
    if (!m_bars.empty()) {
        emit chosen(barAt(event->position().x()));
    }
}

void BarPlot::leaveEvent(QEvent* /*event*/)
{
    m_pointed = -1;
    update();
}

void BarPlot::keyPressEvent(QKeyEvent* event)
{
    if (m_bars.empty() || (event->key() != Qt::Key_Left && event->key() != Qt::Key_Right)) {
        QWidget::keyPressEvent(event);
        return;
    }
    setCurrent(std::clamp(m_current + (event->key() == Qt::Key_Left ? -1 : 1), 0, static_cast<int>(m_bars.size()) - 1));
    emit chosen(m_current);
}

} // namespace ckptscope::gui
