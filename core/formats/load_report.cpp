#include "core/formats/load_report.h"

#include "core/formats/key_list.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <functional>
#include <unordered_set>
#include <utility>

namespace ckptscope {
namespace {

using namespace loadlog;
using Keys = std::vector<std::string>;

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
    if (std::ssize(keys) > limits::loadErrorKeys || std::cmp_greater(bytes, limits::textBytes)) {
        throw Error(ErrorKind::LimitExceeded, {},
                    fmt::format("past a safety limit: the text names more than {} keys or 256 MiB of them",
                                limits::loadErrorKeys),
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
        m_report.mayBeCut = contains(m_text, "key(s) in state_dict") &&
                            RE2::PartialMatch(m_text, Regex(R"((?:,|state_dict:)\s*"[^"]*[^\s."]"\s*$)"));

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
            std::ranges::move(keyListAt(m_text, m_text.size() - rest.size()), std::back_inserter(keys));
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
