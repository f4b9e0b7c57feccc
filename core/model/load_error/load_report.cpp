#include "core/model/load_error/load_report.h"

#include "core/model/load_error/load_log.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ckptscope {
namespace loadlog {
namespace {

/// "Missing key(s) in state_dict:", "missing_keys=", "Missing keys (12):". Its groups are a remark in brackets, and a
/// number that stands in place of the list or before it.
std::string labelPattern(std::string_view adjective)
{
    return fmt::format(R"((?i){}_?\s*{}(?:s\s*|{})?(?:(?:{}|{}|{}|{})(?:\w\s*){{1,40}})?)"
                       R"((?:\(([^()]{{1,30}})\)\s*)?['"]?\s*[:=](?:[ \t]*(\d+)(?:[ \t]*\n|[ ,;]|$))?)",
                       loose(adjective), loose("key"), loose("(s)"), loose("in"), loose("from"), loose("when loading"),
                       loose("found in"));
}

class ReportReader {
public:
    explicit ReportReader(std::string_view text) : m_log(text), m_report(m_log.report()) {}

    LoadReport read()
    {
        const std::vector<std::string_view> rows = readLoadTables(m_log);
        for (const std::string_view row : rows) {
            noteUnderstood(row, false);
        }
        readLists(labelPattern("missing"), true);
        const bool namesUnexpected = readLists(labelPattern("unexpected"), false);
        m_report.discardsMismatches = readLists(labelPattern("shape mismatch"), false);
        m_report.isFromTransformers = readLists(loose("are newly initialized:"), true) || !rows.empty();
        m_report.isFromTransformers |= readLists(loose("were not used when initializing") + R"((?:\w\s*)+:)", false);
        const bool hasSizeMismatch = readMismatches();
        readFunAsrMisses();
        m_report.coversUnexpected = namesUnexpected || m_report.discardsMismatches || m_report.isFromTransformers ||
                                    m_hasTorchList || hasSizeMismatch;
        checkWhatIsLeft(m_log, std::move(m_understood));
        checkCounts();
        checkSpacesInKeys();
        return std::move(m_report);
    }

private:
    struct Count {
        std::string_view place;
        bool isOfMissing;
    };

    void noteUnderstood(std::string_view place, bool isOneOfMany)
    {
        m_understood.push_back({trimmed(place), isOneOfMany});
    }

    /// Returns whether the label occurs.
    bool readLists(const std::string& pattern, bool areMissing)
    {
        const Regex label(pattern);
        bool found = false;
        std::string_view rest = m_log.text();
        while (const auto match = seek(rest, label)) {
            found = true;
            auto [all, remark, number, unused] = *match;
            const bool isTorchList = contains(rejoined(all), "(s)");
            if (startsBrokenKey(number)) {
                rest = m_log.text().substr(between(m_log.text(), number).size());
                number = {};
            }
            std::vector<std::string> keys = takeKeyList(m_log, rest);
            if (!remark.empty() && !parseNatural(rejoined(remark)) && !keys.empty()) {
                m_log.doubt(all, "may list only some keys");
            }
            for (const std::string_view count : {remark, number}) {
                if (parseNatural(rejoined(count))) {
                    m_counts.push_back({count, areMissing});
                }
            }
            if (isTorchList) {
                noteTorchList(between(all, rest), keys.empty(), rest);
            }
            noteUnderstood(between(all, rest), isTorchList && !keys.empty());
            for (std::string& key : keys) {
                areMissing ? m_log.addMissing(std::move(key)) : m_log.addUnexpected(std::move(key));
            }
        }
        return found;
    }

    /// The "1" of "10.weight" at the end of a line is no count.
    bool startsBrokenKey(std::string_view number) const
    {
        static const Regex broken(R"(\d+\n\d*\.)");
        return !number.empty() && peek(m_log.text().substr(between(m_log.text(), number).size()), broken) &&
               m_log.isLineFull(number.substr(number.size()));
    }

    void noteTorchList(std::string_view list, bool isEmpty, std::string_view rest)
    {
        m_hasTorchList = true;
        m_report.mayBeCut |= trimmed(list).ends_with('"');
        // PyTorch prints no empty list, but a traceback may show the source that makes one.
        static const Regex source(R"(['"%])");
        if (isEmpty && !contains(list, "{") && !contains(list, "[") && !peek(rest, source)) {
            m_log.refuse(list, "the list of keys");
        }
    }

    /// Returns whether PyTorch's own sentence occurs.
    bool readMismatches()
    {
        const std::string shape = shapePattern();
        const auto readAll = [&](const std::string& pattern, bool isFromFunAsr) {
            const Regex sentence(pattern);
            bool found = false;
            std::string_view rest = m_log.text();
            while (const auto match = seek(rest, sentence)) {
                found = true;
                // FunASR gives the model's shape first, and logs other things between its lines.
                const auto [all, key, first, second] = *match;
                m_log.addMismatch(m_log.keyAt(key), isFromFunAsr ? second : first, isFromFunAsr ? first : second);
                noteUnderstood(all, !isFromFunAsr);
            }
            return found;
        };
        // transformers 4, FunASR, and PyTorch with its releases before 1.0.
        readAll(fmt::format(R"(-\s+([^\s:]+(?:[ \t]*\n\s*[^\s:-][^\s:]*)*)\s*{}{}{}{}{}(?:{})?)",
                            loose(": found shape"), shape, loose("in the checkpoint and"), shape, loose("in the model"),
                            loose("instantiated")),
                false);
        readAll(fmt::format(R"({}(?:\w\s*)+{}([^']+){}{}{}[^']+{}{}\)?)", loose("ignore_init_mismatch:"),
                            loose(", dst: ('"), loose("',"), shape, loose("), src: ('"), loose("',"), shape),
                true);
        return readAll(fmt::format(R"((?s){}([^{{\s].*?){}(?:{}|{}){}{}(?:{})?{}(?:{})?{}{}\.?)",
                                   loose("size mismatch for"), loose(": copying a param"), loose("with shape"),
                                   loose("of"), shape, loose("from checkpoint,"), loose("where"), loose("the shape"),
                                   loose("in current model"), loose("is"), shape),
                       false);
    }

    void readFunAsrMisses()
    {
        static const Regex label(fmt::format("(?i){}(?:{})?", loose("miss key in ckpt:"), loose("model:")));
        static const Regex untilComma(
            fmt::format(R"((?i)([^\s,{{]+(?:[ \t]*\n\s*[^\s,]+)*)\s*,\s*({})?)", loose("miss key")));
        static const Regex firstWord(R"([^\s,{]+)");
        for (std::string_view rest = m_log.text(); seek(rest, label);) {
            if (const auto whole = peek(rest, untilComma); whole && (*whole)[2].empty()) {
                m_log.addMissing(m_log.keyAt((*whole)[1]));
            } else if (const auto word = peek(rest, firstWord)) {
                m_log.addMissing(m_log.keyAt((*word)[0]));
                m_log.doubt(rest, "lacks the comma that shows where its key ends");
            }
        }
    }

    void checkCounts()
    {
        for (const auto& [place, isOfMissing] : m_counts) {
            if (parseNatural(rejoined(place)) > std::ssize(isOfMissing ? m_report.missing : m_report.unexpected)) {
                m_log.doubt(place, "counts more keys than the text names");
            }
        }
    }

    /// A line that is broken at a space may have lost it.
    void checkSpacesInKeys()
    {
        const auto hasSpace = [](const std::string& key) { return contains(key, " "); };
        if (m_log.hasRejoinedKeys() &&
            (std::ranges::any_of(m_report.missing, hasSpace) || std::ranges::any_of(m_report.unexpected, hasSpace) ||
             std::ranges::any_of(m_report.mismatches, hasSpace, &LoadReport::Mismatch::key))) {
            m_report.doubts.emplace_back(
                "Some of the error's keys have spaces, and a key that is broken over two lines may have lost one");
        }
    }

    LoadLog m_log;
    LoadReport& m_report;
    std::vector<Understood> m_understood;
    std::vector<Count> m_counts;
    bool m_hasTorchList = false;
};

} // namespace
} // namespace loadlog

LoadReport parseLoadReport(std::string_view text)
{
    const std::string plain = loadlog::withoutDecoration(std::string(text));
    LoadReport report = loadlog::ReportReader(plain).read();
    report.saysAllMatched = contains(plain, "All keys matched");
    return report;
}

} // namespace ckptscope
