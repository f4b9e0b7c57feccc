#pragma once

#include "app/gui/common/theme.h"

#include <QSettings>

/// What the window remembers between runs.
namespace ckptscope::gui {

QSettings settings();

ThemeChoice savedThemeChoice();
void saveThemeChoice(ThemeChoice choice);

/// How the name of a file that holds a pasted error starts.
constexpr QStringView pastedErrorStem = u"pasted-error-";

/// Newest first.
QStringList recentFiles();
void addRecentFile(const QString& path);
/// The remote ones alone, which local files do not push out.
QStringList recentPlaces();
void clearRecentFiles();

} // namespace ckptscope::gui
