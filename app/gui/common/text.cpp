#include "app/gui/common/text.h"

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

QString ruleLine(const Rule& rule)
{
    return shown(kindName(rule)) + " " + shown(describe(rule));
}

QString expandedPath(const QString& typed)
{
    return typed.startsWith("~/") ? QDir::homePath() + typed.mid(1) : typed;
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
