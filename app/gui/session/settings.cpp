#include "app/gui/session/settings.h"

#include <QFileInfo>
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
    constexpr qsizetype mostFiles = 12;
    QStringList files = recentFiles();
    files.prepend(QFileInfo(path).absoluteFilePath());
    files.removeDuplicates();
    settings().setValue("recent", files.mid(0, mostFiles));
}

void clearRecentFiles()
{
    settings().remove("recent");
}

} // namespace ckptscope::gui
