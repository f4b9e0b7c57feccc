#include "app/gui/values/colour_scale.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "core/values/numbers.h"

#include <QPainter>

#include <cmath>

namespace ckptscope::gui {

QRgb ColourScale::colourOf(double value) const
{
    if (!std::isfinite(value)) {
        return theme().text.rgb();
    }
    constexpr double decades = 1000;
    const double share = reach > 0 ? std::min(std::abs(value) / reach, 1.0) : 0;
    const double strength = isLogarithmic ? std::log1p(share * decades) / std::log1p(decades) : share;
    return theme().tint(value < 0 ? theme().accent : theme().bad, strength).rgb();
}

QImage ColourScale::imageOf(const Heatmap& heatmap) const
{
    QImage image(static_cast<int>(heatmap.cells().columns), static_cast<int>(heatmap.cells().rows),
                 QImage::Format_ARGB32);
    for (int row = 0; row < image.height(); ++row) {
        auto* pixels = reinterpret_cast<QRgb*>(image.scanLine(row));
        for (int column = 0; column < image.width(); ++column) {
            const Heatmap::Cell& cell = heatmap.at(row, column);
            pixels[column] = cell.place < 0 ? 0 : colourOf(cell.value);
        }
    }
    return image;
}

void ColourScale::paintLegend(QPainter& painter, const QRect& area) const
{
    const QString least = shown(numberText(-reach));
    const int room = painter.fontMetrics().horizontalAdvance(least) + 4;
    painter.setPen(theme().muted);
    painter.drawText(area, Qt::AlignLeft | Qt::AlignVCenter, reach > 0 ? least : "0");
    painter.drawText(area, Qt::AlignRight | Qt::AlignVCenter, shown(numberText(reach)));
    const QRect bar(area.left() + room, area.center().y() - 2, area.width() - 2 * room, 6);
    for (int x = 0; x < bar.width(); ++x) {
        painter.fillRect(bar.left() + x, bar.top(), 1, bar.height(),
                         QColor(colourOf(reach * (2.0 * x / bar.width() - 1))));
    }
}

} // namespace ckptscope::gui
