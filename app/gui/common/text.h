#pragma once

#include "core/remap/rule.h"

#include <QString>

#include <filesystem>

/// Qt guesses whether a label or a tooltip is HTML, and takes & in a menu for a shortcut. Text from a file must
/// not get that chance.
namespace ckptscope::gui {

/// With control characters made visible.
QString shown(std::string_view text);
/// The same with a capital and a full stop, unless it is empty.
QString sentence(std::string_view text);
/// So that a label can wrap a long key after its dots.
QString breakable(QString text);
QString plainToolTip(const QString& text);
QString plainMenuText(QString text);

/// A rule's verb, and what it acts on.
std::pair<QString, QString> ruleWords(const Rule& rule);
/// "map blocks → layers", "strip prefix module".
QString ruleLine(const Rule& rule);

/// A file's or folder's name, with its parent's where many are called the same, as in "gpt2/model.safetensors".
QString fileTitle(const std::filesystem::path& path);
/// With the home folder for a leading ~.
QString expandedPath(const QString& typed);
/// For what is remembered: an absolute path, or a remote place without its secrets.
QString wholePathText(const QString& path);
/// The folder around it, in which a dialog can start.
QString folderAround(const std::filesystem::path& path);
/// Whether it is worth remembering: a remote place, or a file that exists.
bool mayExist(const QString& path);
std::filesystem::path toPath(const QString& path);
QString fromPath(const std::filesystem::path& path);

} // namespace ckptscope::gui
