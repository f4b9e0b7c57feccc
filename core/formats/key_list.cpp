#include "core/formats/key_list.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <utility>

namespace ckptscope::loadlog {
namespace {

using Keys = std::vector<std::string>;

re2::StringPiece pieceOf(std::string_view text)
{
    return {text.data(), text.size()};
}

class ListReader {
public:
    ListReader(std::string_view text, size_t start) : m_text(text), m_rest(pieceOf(text.substr(start))) {}

    Keys read()
    {
        static const Regex opening(R"(\s*(?:(?:set|frozenset|dict_keys|odict_keys)\()?([\[{(])\s*)");
        std::string bracket;
        RE2::Consume(&m_rest, opening, &bracket);
        skip(" \t\n");
        if (startsWith("\"") || startsWith("'")) {
            return quoted(bracket.empty());
        }
        return bracket.empty() ? bare() : bracket == "[" ? bareInBrackets() : Keys();
    }

private:
    Keys quoted(bool endsInFullStop)
    {
        // PyTorch does not escape a quote in a key, so only what follows tells that it is the closing one.
        static const Regex inDoubleQuotes(R"re((?s)"(.*?)"[ \t\n]*(,|[.\]})](?:\s|$|[,)'"}])|$))re");
        static const Regex inSingleQuotes(R"re('((?:[^'\\]|\\.)*)'[ \t\n]*(,|[.\]})]|$))re");
        Keys keys;
        for (std::string after = ","; after == ",";) {
            skip(" \t\n");
            if (!endsInFullStop && (startsWith("]") || startsWith("}") || startsWith(")"))) {
                break;
            }
            const bool isEscaped = startsWith("'");
            std::string key;
            const re2::StringPiece before = m_rest;
            if (!RE2::Consume(&m_rest, isEscaped ? inSingleQuotes : inDoubleQuotes, &key, &after) ||
                (after.empty() && !endsInFullStop) || contains(key, "...") || contains(key, "key(s)")) {
                m_rest = before;
                cutOff();
            }
            RE2::GlobalReplace(&key, lineBreak(), ""); // a terminal's
            if (isEscaped) {
                static const Regex escape(R"(\\(.))");
                RE2::GlobalReplace(&key, escape, R"(\1)");
            }
            keys.push_back(std::move(key));
        }
        return keys;
    }

    /// Parted by commas on one line, or one to a line.
    Keys bare()
    {
        static const Regex line(
            R"([ \t]*(?:[-*][ \t]+)?((?:[\w\-/]+(?:\.[\w\-/]+)*,[ \t]*)*[\w\-/]+(?:\.[\w\-/]+)*),?[ \t]*(?:\n|$))");
        Keys keys;
        for (std::string items; !m_rest.empty() && RE2::Consume(&m_rest, line, &items);) {
            // A lone word is a count, "None" or the log's next line.
            if (!contains(items, ".") && !contains(items, ",") && !contains(items, "_")) {
                break;
            }
            for (const std::string_view item : split(items, ',')) {
                keys.emplace_back(trimmed(item));
            }
        }
        return keys;
    }

    Keys bareInBrackets()
    {
        static const Regex item(R"(([\w\-/]+(?:\.[\w\-/]+)*)\s*(,\s*|\]))");
        Keys keys;
        for (std::string key, after; after != "]" && RE2::Consume(&m_rest, item, &key, &after);) {
            keys.push_back(key);
        }
        return keys;
    }

    static const RE2& lineBreak()
    {
        static const Regex regex(R"([ \t]*\n[ \t]*)");
        return regex;
    }

    [[noreturn]] void cutOff() const
    {
        const auto line = std::ranges::count(m_text.substr(0, m_text.size() - m_rest.size()), '\n') + 1;
        throw Error(
            ErrorKind::Truncated, {},
            fmt::format("the list of keys on line {} is cut off or shortened, so the model would lack keys", line),
            "Paste the whole message, or describe the model from Python");
    }

    bool startsWith(std::string_view text) const
    {
        return std::string_view(m_rest.data(), m_rest.size()).starts_with(text);
    }
    void skip(std::string_view letters)
    {
        m_rest.remove_prefix(
            std::min(std::string_view(m_rest.data(), m_rest.size()).find_first_not_of(letters), m_rest.size()));
    }

    std::string_view m_text;
    re2::StringPiece m_rest;
};

} // namespace

Keys keyListAt(std::string_view text, size_t start)
{
    return ListReader(text, start).read();
}

} // namespace ckptscope::loadlog
