#include "app/gui/session/settings.h"

#include "app/gui/common/text.h"
#include "core/places/place.h"

#include <QStandardPaths>

namespace ckptscope::gui {

QSettings settings()
{
    return {QStandardPaths::writableLocation(QStandardPaths::GenericConfigLocation) + "/ckptscope/settings.ini",
            QSettings::IniFormat};
}

ThemeChoice savedThemeChoice()
{
    const QString name = settings().value("view/theme").toString();
    return name == "dark" ? ThemeChoice::Dark : name == "light" ? ThemeChoice::Light : ThemeChoice::System;
}

void saveThemeChoice(ThemeChoice choice)
{
    settings().setValue("view/theme", choice == ThemeChoice::Dark    ? "dark"
                                      : choice == ThemeChoice::Light ? "light"
                                                                     : "system");
}

QStringList recentFiles()
{
    return settings().value("recent").toStringList();
}

void addRecentFile(const QString& path)
{
    const auto putFirst = [](const char* list, const QString& entry) {
        constexpr qsizetype most = 12;
        QStringList entries = settings().value(list).toStringList();
        entries.prepend(entry);
        entries.removeDuplicates();
        settings().setValue(list, entries.mid(0, most));
    };
    const QString whole = wholePathText(path);
    putFirst("recent", whole);
    if (hasScheme(toPath(whole))) {
        putFirst("places", whole);
    }
}

QStringList recentPlaces()
{
    return settings().value("places").toStringList();
}

void clearRecentFiles()
{
    settings().remove("recent");
    settings().remove("places");
}

} // namespace ckptscope::gui
