#pragma once

#include "core/values/heatmap.h"

#include <QImage>

class QPainter;

namespace ckptscope::gui {

/// Blue below zero and red above it, out to ±reach.
struct ColourScale {
    double reach = 0;
    /// Then three decades below the reach can be told apart.
    bool isLogarithmic = false;

    QRgb colourOf(double value) const;
    /// A pixel for each cell; transparent where nothing has been read yet.
    QImage imageOf(const Heatmap& heatmap) const;
    /// A bar with the reach at its two ends.
    void paintLegend(QPainter& painter, const QRect& area) const;
};

} // namespace ckptscope::gui
