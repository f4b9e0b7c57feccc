#include "app/gui/common/text.h"

#include "core/io/error.h"
#include "core/places/place.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <QDir>
#include <QFile>

namespace ckptscope::gui {

QString shown(std::string_view text)
{
    return QString::fromStdString(printable(text));
}

QString sentence(std::string_view text)
{
    const QString words = shown(text);
    return words.isEmpty() ? words : words.left(1).toUpper() + words.mid(1) + (words.endsWith('.') ? "" : ".");
}

QString breakable(QString text)
{
    constexpr QChar zeroWidthSpace(0x200B);
    return text.replace('.', QString('.') + zeroWidthSpace);
}

QString plainToolTip(const QString& text)
{
    return text.isEmpty() ? text : "<p style='white-space:pre-wrap'>" + text.toHtmlEscaped() + "</p>";
}

QString plainMenuText(QString text)
{
    constexpr qsizetype longest = 70;
    if (text.size() > longest) {
        text = "…" + text.right(longest);
    }
    return text.replace('&', "&&");
}

std::pair<QString, QString> ruleWords(const Rule& rule)
{
    const auto* map = std::get_if<MapRule>(&rule.action);
    if (map && *map == MapRule{map->from, map->to} && map->to.empty()) {
        return map->from.starts_with('^') ? std::pair(QObject::tr("strip prefix"), shown(map->from.substr(1)))
                                          : std::pair(QObject::tr("strip"), shown(map->from));
    }
    if (map && *map == MapRule{"^", map->to}) {
        return {QObject::tr("add prefix"), shown(map->to)};
    }
    return {shown(kindName(rule)), shown(describe(rule))};
}

QString ruleLine(const Rule& rule)
{
    const auto [verb, object] = ruleWords(rule);
    return verb + " " + object;
}

QString fileTitle(const std::filesystem::path& path)
{
    const QFileInfo file(QDir::cleanPath(fromPath(path)));
    const bool isCommon =
        QStringList{"model", "pytorch_model", "diffusion_pytorch_model", "checkpoint", "checkpoints", "output",
                    "last",  "best"}
            .contains(file.baseName());
    return shown((isCommon && file.path() != "." ? file.dir().dirName() + '/' + file.fileName() : file.fileName())
                     .toStdString());
}

QString expandedPath(const QString& typed)
{
    return typed.startsWith("~/") ? QDir::homePath() + typed.mid(1) : typed;
}

QString wholePathText(const QString& path)
{
    try {
        return path.isEmpty() ? path : fromPath(wholePath(toPath(path)));
    } catch (const Error&) {
        return {}; // a malformed place, which may hold a password
    }
}

QString folderAround(const std::filesystem::path& path)
{
    return hasScheme(path) ? fromPath(path.parent_path()) : QFileInfo(fromPath(path)).absolutePath();
}

bool mayExist(const QString& path)
{
    return QFileInfo::exists(path) || hasScheme(toPath(wholePathText(path)));
}

std::filesystem::path toPath(const QString& path)
{
    return QFile::encodeName(path).toStdString();
}

QString fromPath(const std::filesystem::path& path)
{
    return QFile::decodeName(path.c_str());
}

} // namespace ckptscope::gui
