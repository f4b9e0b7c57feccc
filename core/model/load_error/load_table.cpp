// The table of transformers' LOAD REPORT. A row is found by its status, and its key is what lies between that and the
// row before.

#include "core/model/load_error/load_log.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

namespace ckptscope::loadlog {
namespace {

/// A pattern for what a logger puts before each line, from one line's. Times and ranks change between lines.
std::string prefixPattern(std::string_view example)
{
    static const Regex part(R"(\s*(?:(\d[\d\s]*)|(\S)))");
    std::string pattern = R"(\s*)";
    while (const auto match = take(example, part)) {
        const auto digits = std::ranges::count_if((*match)[1], [](char letter) { return letter > ' '; });
        // A key may start with a digit, so a last number keeps its length.
        pattern += digits == 0       ? loose((*match)[2])
                   : example.empty() ? fmt::format(R"((?:\d\s*){{{}}})", digits)
                                     : R"(\d[\d\s]*)";
    }
    return pattern;
}

class TableReader {
public:
    explicit TableReader(LoadLog& log) : m_log(log), m_rest(log.text()) {}

    std::vector<std::string_view> read()
    {
        static const Regex landmark(fmt::format(R"(({}[|\s]*(?:{})?)|((?:-\s*){{3,}}\+\s*-[-+\s]*)|\|\s*({}|{}|{})|{})",
                                                loose("Key | Status"), loose("Details"), loose("MISSING"),
                                                loose("UNEXPECTED"), loose("MISMATCH"), loose("Notes:")));
        std::string_view start = m_rest;
        while (const auto match = seek(m_rest, landmark)) {
            const auto [all, heading, rule, status] = *match;
            const std::string_view gap = between(start, all);
            if (!heading.empty()) {
                m_place = Place::AfterHeading;
            } else if (!rule.empty()) {
                readRule(gap, rule);
            } else if (status.empty()) {
                endTable(gap);
            } else if (!readRow(gap, status)) {
                continue;
            }
            start = m_rest;
        }
        if (m_place == Place::InTable && m_hasHeading) {
            m_log.doubt(m_rows.empty() ? start : m_rows.back(), "ends a table that lacks its notes and may be cut off");
        }
        return std::move(m_rows);
    }

private:
    enum class Place { Outside, AfterHeading, InTable };

    /// The line of dashes below the heading shows the log's prefix, and whether lines are broken.
    void readRule(std::string_view gap, std::string_view rule)
    {
        constexpr size_t longestPrefix = 500;
        if (m_place != Place::AfterHeading) {
            return;
        }
        m_place = Place::InTable;
        m_hasHeading = true;
        m_prefix = std::make_unique<Regex>(prefixPattern(trimmed(gap).substr(0, longestPrefix)));
        m_isBroken = contains(trimmed(rule), "\n");
    }

    std::string_view withoutPrefix(std::string_view gap) const
    {
        if (m_prefix) {
            take(gap, *m_prefix);
        }
        // A prefix that ends in a dash was taken for part of the rule.
        gap.remove_prefix(std::min(gap.find_first_not_of("- \t\n"), gap.size()));
        return trimmed(gap);
    }

    void endTable(std::string_view gap)
    {
        // Blank lines have the prefix too.
        while (withoutPrefix(gap).size() < gap.size()) {
            gap = withoutPrefix(gap);
        }
        if (m_place == Place::InTable && !gap.empty()) {
            m_log.doubt(gap, "is in the table and was not understood");
        }
        m_place = Place::Outside;
    }

    bool readRow(std::string_view gap, std::string_view status)
    {
        static const Regex endOfCell(R"((?:\|\s*)+|$)");
        static const Regex shapes(fmt::format(R"([^|:]*?{}{}{}{}(?:\|\s*)*)", loose("ckpt:"), shapePattern(),
                                              loose("vs model:"), shapePattern()));
        if (!take(m_rest, endOfCell) && !contains(status.substr(trimmed(status).size()), "\n")) {
            return false;
        }
        const std::string_view place = placeOfKey(gap);
        const std::string word = rejoined(trimmed(status));
        const auto sizes = word == "MISMATCH" ? take(m_rest, shapes) : std::nullopt;
        if (place.empty() || (word == "MISMATCH" && !sizes)) {
            m_log.refuse(place.empty() ? status : place, "the table's row");
        }
        if (!m_hasHeading && m_rows.empty()) {
            m_log.doubt(place, "starts a table that lacks its heading and may be cut off");
        }
        m_place = m_hasHeading ? m_place : Place::InTable;
        m_rows.push_back(between(place, m_rest));
        unfold(rejoined(place), [&](const std::string& key) {
            if (sizes) {
                m_log.addMismatch(key, (*sizes)[1], (*sizes)[2]);
            } else if (word == "MISSING") {
                m_log.addMissing(key);
            } else {
                m_log.addUnexpected(key);
            }
        });
        return true;
    }

    std::string_view placeOfKey(std::string_view gap)
    {
        static const Regex brokenKey(R"((?:[\w./\x80-\xff-]|[ \t]*\n\s*|\{[\d,.\s]*\})+$)");
        static const Regex lastWord(R"((?:[^\s|{]|\{[\d,.\s]*\})+$)");
        gap = withoutPrefix(gap);
        if (m_isBroken) {
            if (!peek(gap, brokenKey)) {
                m_log.refuse(gap, "the table's row");
            }
            return gap;
        }
        std::string_view rest = gap;
        const auto word = seek(rest, lastWord);
        if (!word) {
            return {};
        }
        // What is before the key on its own line is a prefix, such as another host's.
        if (m_place == Place::InTable && contains(between(gap, (*word)[0]), "\n")) {
            m_log.doubt(gap, "is in the table and was not understood");
        }
        return (*word)[0];
    }

    /// "layers.{0, 1, 4}.x" and "layers.{0...31}.x".
    template <typename Add>
    void unfold(const std::string& key, const Add& add)
    {
        static const Regex folded(R"((.*?)\{(\d{1,6}(?:, ?\d{1,6})*)(?:\.\.\.(\d{1,6}))?\}(.*))");
        requireWithinLimits(0, m_unfoldedBytes += key.size());
        std::string before;
        std::string numbers;
        std::string last;
        std::string after;
        if (!contains(key, "{") || !RE2::FullMatch(key, folded, &before, &numbers, &last, &after)) {
            if (contains(key, "...")) {
                m_log.refuse(m_rows.back(), "the key");
            }
            add(key);
            return;
        }
        for (const int64_t first : parseNumbers(numbers)) {
            for (int64_t number = first; number <= parseNatural(last).value_or(first); ++number) {
                unfold(fmt::format("{}{}{}", before, number, after), add);
            }
        }
    }

    LoadLog& m_log;
    std::string_view m_rest;
    Place m_place = Place::Outside;
    bool m_hasHeading = false;
    bool m_isBroken = false;
    std::unique_ptr<Regex> m_prefix;
    std::vector<std::string_view> m_rows;
    size_t m_unfoldedBytes = 0;
};

} // namespace

std::vector<std::string_view> readLoadTables(LoadLog& log)
{
    return TableReader(log).read();
}

} // namespace ckptscope::loadlog
