#pragma once

#include "core/remap/status.h"

#include <QColor>
#include <QFont>
#include <QObject>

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
    /// The background for text of that colour.
    QColor wash(const QColor& colour) const;
};

enum class ThemeChoice { System, Light, Dark };

/// For views that have copied colours into their items.
class ThemeEvents : public QObject {
    Q_OBJECT

signals:
    void changed();
};

const Theme& theme();
ThemeEvents* themeEvents();
/// The system's is followed from then on, where Qt reports its changes.
void applyTheme(QApplication& application, ThemeChoice choice = ThemeChoice::System);
/// For the captions of plots.
QFont smallFont();
QFont keyFont();
/// Of a line in a list of keys.
int keyRowHeight();
/// "✓ matched".
QString statusText(Status status);
/// "✓ 187 matched".
QString statusCount(Status status, int64_t count);

} // namespace ckptscope::gui
