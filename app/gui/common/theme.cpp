#include "app/gui/common/theme.h"

#include "app/gui/common/text.h"

#include <QApplication>
#include <QFile>
#include <QFontDatabase>
#include <QPalette>
#include <QStyleHints>
#include <QToolTip>

namespace ckptscope::gui {
namespace {

constexpr const char* chipStyle = R"(
QPushButton#%1 { color: %2; border-color: %2; background: @card; border-radius: 10px; padding: 3px 8px; font-weight: 600; }
QPushButton#%1:hover, QPushButton#%1:focus { background: %3; }
QPushButton#%1:checked { background: %2; color: @card; }
)";

bool systemIsDark()
{
    // The palette that the desktop gave, before ours replaces it.
    static const bool startedDark = QGuiApplication::palette().window().color().lightness() < 128;
#if QT_VERSION >= QT_VERSION_CHECK(6, 5, 0)
    if (const auto scheme = QGuiApplication::styleHints()->colorScheme(); scheme != Qt::ColorScheme::Unknown) {
        return scheme == Qt::ColorScheme::Dark;
    }
#endif
    return startedDark;
}

Theme themeOf(bool isDark)
{
    return isDark ? Theme{0x16191d, 0x20242a, 0x3a414a, 0xe4e8ec, 0x98a2ad,
                          0x5aa2f8, 0x58c274, 0xf87a72, 0xe8a04c, 0xb794f6}
                  : Theme{0xf5f7f9, 0xffffff, 0xd3d9e0, 0x20252b, 0x636d78,
                          0x0b63ce, 0x1b7c3a, 0xc9252f, 0x9a5b00, 0x7c4dd6};
}

Theme& currentTheme()
{
    static Theme current = themeOf(false);
    return current;
}

QPalette paletteOf(const Theme& colours)
{
    QPalette palette(colours.window, colours.window);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::HighlightedText}) {
        palette.setColor(role, colours.text);
        palette.setColor(QPalette::Disabled, role, colours.tint(colours.muted, 0.6));
    }
    palette.setColor(QPalette::Base, colours.card);
    palette.setColor(QPalette::ToolTipBase, colours.card);
    palette.setColor(QPalette::ToolTipText, colours.text);
    palette.setColor(QPalette::PlaceholderText, colours.muted);
    palette.setColor(QPalette::Highlight, colours.tint(colours.accent, 0.25));
    palette.setColor(QPalette::Link, colours.accent);
    return palette;
}

} // namespace

QColor Theme::colourOf(Status status) const
{
    switch (status) {

    case Status::Unexpected: return surplus;
    case Status::ShapeMismatch: return shape;
    case Status::Matched: // green is for what values or outputs have proven
    case Status::Excluded: return muted;
    default: return bad;
    }
}

QColor Theme::tint(const QColor& colour, double strength) const
{
    const auto mix = [strength](int from, int to) { return qRound(from + (to - from) * strength); };
    return {mix(card.red(), colour.red()), mix(card.green(), colour.green()), mix(card.blue(), colour.blue())};
}

QColor Theme::wash(const QColor& colour) const
{
    // Thinned out, the colour of warnings could hardly be told from that of errors.
    return colour == surplus ? tint(QColor(0xe8c000), 0.15) : tint(colour, 0.1);
}

const Theme& theme()
{
    return currentTheme();
}

ThemeEvents* themeEvents()
{
    static ThemeEvents events;
    return &events;
}

void applyTheme(QApplication& application, ThemeChoice choice)
{
    const bool isSystemDark = systemIsDark();
    const Theme& colours = currentTheme() =
        themeOf(choice == ThemeChoice::System ? isSystemDark : choice == ThemeChoice::Dark);
#if QT_VERSION >= QT_VERSION_CHECK(6, 5, 0)
    QObject::disconnect(QGuiApplication::styleHints(), nullptr, themeEvents(), nullptr);
    QObject::connect(
        QGuiApplication::styleHints(), &QStyleHints::colorSchemeChanged, themeEvents(),
        [&application, choice] { applyTheme(application, choice); }, Qt::QueuedConnection);
#endif
    if (application.styleSheet().isEmpty()) {
        QApplication::setStyle("Fusion");
    }
    QApplication::setPalette(paletteOf(colours));
    QToolTip::setPalette(paletteOf(colours));

    QFile file(":/style/window.qss");
    QString sheet = file.open(QIODevice::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
    const auto addChip = [&](const QString& name, const QColor& colour) {
        sheet += QString(chipStyle).arg(name, colour.name(), colours.tint(colour).name());
    };
    for (const Status status : allStatuses) {
        addChip(shown(namesOf(status).id), colours.colourOf(status));
    }
    addChip("doubted", colours.surplus);
    addChip("damaged", colours.bad);
    addChip("proven", colours.good);
    for (const auto& [name, colour] :
         std::initializer_list<std::pair<const char*, QColor>>{{"@window", colours.window},
                                                               {"@card", colours.card},
                                                               {"@border", colours.border},
                                                               {"@text", colours.text},
                                                               {"@muted", colours.muted},
                                                               {"@accent", colours.accent},
                                                               {"@good", colours.good},
                                                               {"@bad", colours.bad},
                                                               {"@surplus", colours.surplus},
                                                               {"@notice", colours.wash(colours.surplus)},
                                                               {"@alarm", colours.wash(colours.bad)},
                                                               {"@relief", colours.wash(colours.good)},
                                                               {"@chosen", colours.tint(colours.accent, 0.15)},
                                                               {"@faint", colours.tint(colours.muted, 0.4)}}) {
        sheet.replace(name, colour.name());
    }
    application.setStyleSheet(sheet);
    emit themeEvents() -> changed();
}

QFont smallFont()
{
    QFont font = QApplication::font();
    font.setPointSizeF(font.pointSizeF() * 0.88);
    return font;
}

QFont keyFont()
{
    QFont font = QFontDatabase::systemFont(QFontDatabase::FixedFont);
    font.setPointSizeF(QApplication::font().pointSizeF());
    return font;
}

int keyRowHeight()
{
    return QFontMetrics(keyFont()).height() + 5;
}

QString statusText(Status status)
{
    return shown(namesOf(status).symbol) + " " + shown(namesOf(status).label);
}

QString statusCount(Status status, int64_t count)
{
    return QString("%1 %2 %3").arg(shown(namesOf(status).symbol), QString::number(count), shown(namesOf(status).label));
}

} // namespace ckptscope::gui
