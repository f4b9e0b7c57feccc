#include "core/model/load_error/key_list.h"

#include "core/model/load_error/load_log.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ckptscope::loadlog {
namespace {

/// A lone word is a count, "None" or the log's next line.
bool looksLikeKey(std::string_view word)
{
    return contains(word, ".") || contains(word, "_");
}

class ListReader {
public:
    ListReader(LoadLog& log, std::string_view& rest) : m_log(log), m_rest(rest) {}

    std::vector<std::string> read()
    {
        static const Regex opening(fmt::format(R"(\s*(?:{}|{}|{}|{})?([\[{{(])\s*)", loose("set("), loose("frozenset("),
                                               loose("dict_keys("), loose("odict_keys(")));
        // As in print("Missing keys:", keys), which a traceback may show.
        static const Regex endOfLiteral(R"(["']\s*[,)+%.])");
        const auto bracket = take(m_rest, opening);
        skipBlanks();
        if (peek(m_rest, endOfLiteral) && !bracket) {
            return {};
        }
        if (m_rest.starts_with('"') || m_rest.starts_with('\'')) {
            readQuoted(!bracket);
        } else if (bracket) {
            readBareInBrackets((*bracket)[1] == "[");
        } else {
            readBare();
        }
        static const Regex omission(R"([\s,)(\[]*(?:\.\s*\.\s*\.|(?:and|\+)\s*\d+\s*(?:more|other)))");
        if (!m_keys.empty() && peek(m_rest, omission)) {
            m_log.doubt(m_rest, "seems to leave keys out");
        }
        return std::move(m_keys);
    }

private:
    void readQuoted(bool endsInFullStop)
    {
        // PyTorch does not escape a quote in a key, so only what follows tells that it is the closing one.
        static const Regex inDoubleQuotes(R"re((?s)"(.*?)"\s*(,|[.\]})](?:\s|$|[,)('"}.])|$))re");
        static const Regex inSingleQuotes(R"re((?s)'((?:[^'\\]|\\.)*)'\s*(,|[.\]})]|$))re");
        static const Regex closing(R"([\]})])");
        static const Regex escape(R"(\\(.))");
        for (std::string_view after = ","; after == ",";) {
            skipBlanks();
            if (!endsInFullStop && take(m_rest, closing)) {
                break;
            }
            const std::string_view start = m_rest;
            const bool isEscaped = start.starts_with('\'');
            const auto item = take(m_rest, isEscaped ? inSingleQuotes : inDoubleQuotes);
            if (!item || ((*item)[2].empty() && !endsInFullStop) || contains((*item)[1], "\" ")) {
                m_log.refuse(start, "the list of keys");
            }
            std::string key = m_log.keyAt((*item)[1]);
            if (isEscaped) {
                RE2::GlobalReplace(&key, escape, R"(\1)");
            }
            add(std::move(key));
            after = (*item)[2];
            // What follows the list is the caller's, and an ellipsis is no full stop.
            const bool isEllipsis = after == "..";
            m_rest = m_log.text().substr(between(m_log.text(), after).size() + (after.empty() || isEllipsis ? 0 : 1));
        }
    }

    void readBareInBrackets(bool isSquare)
    {
        static const Regex item(R"(\s*([\w./-]+(?:[ \t]*\n\s*[\w./-]+)*)\s*([,\]})]))");
        static const Regex closing(R"(\s*[\]})])");
        static const Regex cutFirstKey(R"([\w/-]*\.[\w./-]*\s*$)");
        while (!take(m_rest, closing)) {
            const auto match = peek(m_rest, item);
            // A traceback may show {missing} or [key for key in keys].
            if (m_keys.empty() && (match ? !isSquare && (*match)[2] != "," : !peek(m_rest, cutFirstKey))) {
                return;
            }
            if (!match) {
                m_log.refuse(m_rest, "the list of keys");
            }
            add(m_log.keyAt((*match)[1]));
            m_rest.remove_prefix((*match)[0].size() - ((*match)[2] == "," ? 0 : 1));
        }
    }

    /// Parted by commas, or one to a line.
    void readBare()
    {
        static const Regex bullet(R"([-*]\s+)");
        static const Regex comma(R"(\s*,\s*)");
        static const Regex endOfLine(R"([ \t]*(?:\n[ \t]*|$))");
        for (bool isWhole = true; isWhole;) {
            const std::string_view start = m_rest;
            const bool hasBullet = take(m_rest, bullet).has_value();
            std::vector<std::string> words{takeWord(hasBullet)};
            while (!words.back().empty() && take(m_rest, comma)) {
                take(m_rest, bullet);
                words.push_back(takeWord(true));
                requireWithinLimits(words.size());
            }
            isWhole = (!words.back().empty() || words.size() > 1) && peek(m_rest, endOfLine);
            const bool namesKeys = std::ranges::any_of(words, looksLikeKey);
            const bool isCode = m_rest.starts_with('(') || m_rest.starts_with('[');
            const bool isList = isWhole ? namesKeys || words.size() > 1 || hasBullet
                                        : namesKeys && !isCode && (m_keys.empty() || words.size() > 1 || hasBullet);
            if (!isList) {
                m_rest = start;
                return;
            }
            if (!isWhole || words.back().empty()) {
                m_log.doubt(start, "has a list that does not end as one");
                words.resize(words.size() - (looksLikeKey(words.back()) ? 0 : 1));
            }
            for (std::string& word : words) {
                add(std::move(word));
            }
            take(m_rest, endOfLine);
        }
    }

    /// No quote shows where such a key ends. `isDelimited` says that a line break alone does not part keys here.
    std::string takeWord(bool isDelimited)
    {
        static const Regex word(R"([\w/-]+(?:\.[\w/-]+)*)");
        static const Regex nextLine(R"((\.?)\n[ \t]*((?:\.?[\w/-]+)+|\.)(\.?[ \t]*(?:,|\n|$)))");
        static const Regex fullStop(R"(\.[ \t]*(?:\n|$))");
        const auto first = take(m_rest, word);
        if (!first) {
            return {};
        }
        std::string key((*first)[0]);
        while (const auto next = peek(m_rest, nextLine)) {
            const auto [all, dot, fragment, after] = *next;
            const bool isFull = m_log.isLineFull(m_rest.substr(dot.size()));
            const bool goesOn = after.ends_with(',');
            const bool startsSentence = fragment[0] >= 'A' && fragment[0] <= 'Z' && !looksLikeKey(fragment);
            const bool isJoined = !startsSentence && (isFull ? isDelimited || goesOn : isDelimited && goesOn);
            if (isFull && !(isJoined && goesOn)) {
                m_log.doubt(fragment, "may be the end of the key before it, or may not");
            }
            if (!isJoined) {
                break;
            }
            key.append(dot).append(fragment);
            m_rest.remove_prefix(all.size() - after.size());
        }
        if (peek(m_rest, fullStop)) {
            m_rest.remove_prefix(1);
        }
        return key;
    }

    void add(std::string key)
    {
        m_keys.push_back(std::move(key));
        requireWithinLimits(m_keys.size());
    }

    void skipBlanks() { m_rest.remove_prefix(std::min(m_rest.find_first_not_of(" \t\n"), m_rest.size())); }

    LoadLog& m_log;
    std::string_view& m_rest;
    std::vector<std::string> m_keys;
};

} // namespace

std::vector<std::string> takeKeyList(LoadLog& log, std::string_view& rest)
{
    return ListReader(log, rest).read();
}

std::vector<std::string> keyListAt(std::string_view text, size_t start)
{
    LoadLog log(text);
    std::string_view rest = text.substr(start);
    return takeKeyList(log, rest);
}

} // namespace ckptscope::loadlog
