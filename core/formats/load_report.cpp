#include "core/formats/load_report.h"

#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <functional>
#include <unordered_set>

namespace ckptscope {
namespace {

using Keys = std::vector<std::string>;

constexpr size_t maxKeys = 2'000'000;
constexpr size_t maxUnfoldedBytes = size_t{1} << 28;

/// Latin-1, so that a stray byte in a log cannot stop a match.
class Regex : public RE2 {
public:
    explicit Regex(const std::string& pattern) : RE2(pattern, RE2::Latin1) {}
};

re2::StringPiece pieceOf(std::string_view text)
{
    return {text.data(), text.size()};
}

std::string withoutDecoration(std::string text)
{
    // An exception's repr, or a log in JSON.
    if (contains(text, R"(state_dict: \")") || contains(text, R"(:\n\t)") || contains(text, R"(:\r\n\t)")) {
        RE2::GlobalReplace(&text, Regex(R"((\\r)?\\n)"), "\n");
        RE2::GlobalReplace(&text, Regex(R"(\\t)"), " ");
        RE2::GlobalReplace(&text, Regex(R"(\\(["']))"), R"(\1)");
    }
    RE2::GlobalReplace(&text, Regex(R"((\x1b|\\x1b|\\u001b|\\033|\^\[)\[[0-9;?]*[A-Za-z])"), "");
    RE2::GlobalReplace(&text, Regex(R"(\r+\n?)"), "\n");
    RE2::GlobalReplace(&text, Regex(R"(\xC2\xA0)"), " ");
    RE2::GlobalReplace(&text, Regex(R"(\xE2\x80[\x9C\x9D])"), "\"");
    RE2::GlobalReplace(&text, Regex(R"(\xE2\x80[\x98\x99])"), "'");
    // torchrun's, Slurm's and Ray's line prefixes, and a quotation's.
    RE2::GlobalReplace(&text,
                       Regex(R"((?m)^[ \t]*(?:(?:\[(?:rank|default) ?\d+\]:?|\d+: |\(\w+ pid=[^)\n]*\)|> ) ?)+)"), "");
    return text;
}

/// Reads the list of keys that follows a label, however it is written.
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

Shape parseShape(std::string_view text)
{
    Shape shape;
    for (const std::string_view size : split(text, ',')) {
        if (!trimmed(size).empty()) {
            const auto number = parseNatural(trimmed(size));
            if (!number) {
                throw damaged({}, fmt::format("[{}] is not a shape", text));
            }
            shape.push_back(*number);
        }
    }
    return shape;
}

/// transformers' "layers.{0, 1, 4}.x" and "layers.{0...31}.x".
void unfold(const std::string& key, Keys& keys, size_t& bytes)
{
    static const Regex folded(R"((.*?)\{(\d{1,6}(?:, ?\d{1,6})*)(?:\.\.\.(\d{1,6}))?\}(.*))");
    std::string before;
    std::string numbers;
    std::string last;
    std::string after;
    bytes += key.size();
    if (keys.size() > maxKeys || bytes > maxUnfoldedBytes) {
        throw Error(ErrorKind::LimitExceeded, {},
                    fmt::format("past a safety limit: the text names more than {} keys or 256 MiB of them", maxKeys),
                    "Give a checkpoint or a spec of the model instead");
    }
    if (!RE2::FullMatch(key, folded, &before, &numbers, &last, &after)) {
        keys.push_back(key);
        return;
    }
    for (const int64_t first : parseShape(numbers)) {
        for (int64_t number = first; number <= parseNatural(last).value_or(first); ++number) {
            unfold(fmt::format("{}{}{}", before, number, after), keys, bytes);
        }
    }
}

class Parser {
public:
    explicit Parser(std::string text) : m_text(std::move(text)) {}

    LoadReport run()
    {
        const std::string label =
            R"([ _]key(?:s|\(s\))?(?: (?:in|from|when loading|found in) [\w ]{1,40})?(?: ?\(\d+\))?['"]? ?[:=])";
        readLists("(?i)missing" + label, m_report.missing);
        const bool namesUnexpected = readLists("(?i)unexpected" + label, m_report.unexpected);
        m_report.discardsMismatches = readLists("(?i)shape mismatch" + label, m_report.unexpected);
        m_report.isFromTransformers = readLists("are newly initialized:", m_report.missing);
        m_report.isFromTransformers |= readLists(R"(were not used when initializing \w+:)", m_report.unexpected);
        readTable();
        readSingleLines();
        m_report.coversUnexpected = namesUnexpected || m_report.discardsMismatches || m_report.isFromTransformers ||
                                    contains(m_text, "key(s) in state_dict") || contains(m_text, "size mismatch for");

        removeRepeats(m_report.missing, std::identity());
        removeRepeats(m_report.unexpected, std::identity());
        removeRepeats(m_report.mismatches, &LoadReport::Mismatch::key);
        return std::move(m_report);
    }

private:
    /// Returns whether the label occurs.
    bool readLists(const std::string& label, Keys& keys) const
    {
        const Regex regex(label);
        bool found = false;
        for (re2::StringPiece rest = m_text; RE2::FindAndConsume(&rest, regex); found = true) {
            std::ranges::move(ListReader(m_text, m_text.size() - rest.size()).read(), std::back_inserter(keys));
        }
        return found;
    }

    void readTable()
    {
        const Regex row(R"((?m)^[ \t]*((?:[^\s|{]|\{[^}\n]*\})+)[ \t]*\|[ \t]*(MISSING|UNEXPECTED|MISMATCH)\b(.*)$)");
        const Regex shapes(R"(ckpt: ?)" + shapePattern() + R"( vs model: ?)" + shapePattern());
        std::string key;
        std::string status;
        std::string details;
        for (re2::StringPiece rest = m_text; RE2::FindAndConsume(&rest, row, &key, &status, &details);) {
            m_report.isFromTransformers = true;
            Keys mismatched;
            unfold(key,
                   status == "MISSING"      ? m_report.missing
                   : status == "UNEXPECTED" ? m_report.unexpected
                                            : mismatched,
                   m_unfoldedBytes);
            std::string saved;
            std::string wanted;
            if (!mismatched.empty() && !RE2::PartialMatch(details, shapes, &saved, &wanted)) {
                throw Error(ErrorKind::Truncated, {}, fmt::format("the row for '{}' lacks its shapes", key),
                            "Paste the whole table");
            }
            for (const std::string& each : mismatched) {
                m_report.mismatches.push_back({each, parseShape(saved), parseShape(wanted)});
            }
        }
    }

    void readSingleLines()
    {
        const std::string shape = shapePattern();
        std::string key;
        std::string first;
        std::string second;
        const auto forEach = [&](std::string pattern, const auto& add) {
            RE2::GlobalReplace(&pattern, Regex(" "), R"(\\s+)"); // a terminal may break the line at any space
            const Regex regex(pattern);
            for (re2::StringPiece rest = m_text; RE2::FindAndConsume(&rest, regex, &key, &first, &second);) {
                add();
            }
        };
        const auto savedFirst = [&] { m_report.mismatches.push_back({key, parseShape(first), parseShape(second)}); };
        const auto modelFirst = [&] { m_report.mismatches.push_back({key, parseShape(second), parseShape(first)}); };
        // PyTorch, its releases before 1.0, transformers 4 and FunASR.
        forEach(R"(size mismatch for ([^\n]+?): copying a param (?:with shape|of) )" + shape +
                    " from checkpoint, (?:where )?the shape (?:in current model )?is " + shape,
                savedFirst);
        forEach(R"(- (\S+): found shape )" + shape + " in the checkpoint and " + shape + " in the model", savedFirst);
        forEach(R"(ignore_init_mismatch:\w+, dst: \('([^'\n]+)', )" + shape + R"(\), src: \('[^'\n]+', )" + shape,
                modelFirst);
        forEach(R"((?i)miss key in ckpt: (?:model: )?([^\s,{]+)()())", [&] { m_report.missing.push_back(key); });
    }

    static std::string shapePattern() { return R"((?:torch\.Size\(\[|\(|\[)([\d,\s]*)(?:\]\)|\)|\]))"; }

    template <typename Value, typename KeyOf>
    static void removeRepeats(std::vector<Value>& values, KeyOf keyOf)
    {
        std::unordered_set<std::string> seen;
        std::erase_if(values, [&](const Value& value) { return !seen.insert(std::invoke(keyOf, value)).second; });
    }

    std::string m_text;
    LoadReport m_report;
    size_t m_unfoldedBytes = 0;
};

} // namespace

LoadReport parseLoadReport(std::string_view text)
{
    return Parser(withoutDecoration(std::string(text))).run();
}

} // namespace ckptscope
