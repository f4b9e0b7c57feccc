#pragma once

#include "core/remap/status.h"

#include <QColor>
#include <QFont>

class QApplication;

namespace ckptscope::gui {

struct Theme {
    QColor window;
    QColor card;
    QColor border;
    QColor text;
    QColor muted;
    QColor accent;
    QColor good;
    QColor bad;
    QColor surplus;
    QColor shape;

    QColor colourOf(Status status) const;
    /// A colour thinned out towards the card's, for backgrounds.
    QColor tint(const QColor& colour, double strength = 0.1) const;
};

const Theme& theme();
/// Dark where the system says so, else light.
void applyTheme(QApplication& application);
QFont keyFont();
/// "✓ 187 matched".
QString statusCount(Status status, int64_t count);

} // namespace ckptscope::gui
