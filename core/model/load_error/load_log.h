#pragma once

#include "core/model/load_error/load_report.h"
#include "core/model/load_error/log_text.h"

#include <unordered_set>

namespace ckptscope::loadlog {

/// A pasted text, and the report that the readers of each form fill from it. A `place` is a part of text().
class LoadLog {
public:
    explicit LoadLog(std::string_view text);

    std::string_view text() const { return m_text; }
    LoadReport& report() { return m_report; }

    /// These pass over a repeat, and throw an Error past the limit on keys.
    void addMissing(std::string key);
    void addUnexpected(std::string key);
    void addMismatch(std::string key, std::string_view inCheckpoint, std::string_view inModel);

    /// The key that is written there, perhaps over several lines. Throws an Error if more than a key may be.
    std::string keyAt(std::string_view place);
    bool hasRejoinedKeys() const { return m_hasRejoinedKeys; }
    /// Whether the line that ends there is among the longest, as each one is that a terminal broke.
    bool isLineFull(std::string_view place) const;

    /// For text that has lost keys. `what` is cut off: "the list of keys".
    [[noreturn]] void refuse(std::string_view place, std::string_view what) const;
    /// For text that may hide keys. `what` follows the line's number: "was not understood".
    void doubt(std::string_view place, std::string_view what);

private:
    bool isNew(std::unordered_set<std::string>& known, const std::string& key);
    int64_t lineOf(std::string_view place) const;

    std::string_view m_text;
    size_t m_longestLine = 0;
    LoadReport m_report;
    std::unordered_set<std::string> m_missing;
    std::unordered_set<std::string> m_unexpected;
    std::unordered_set<std::string> m_mismatched;
    bool m_hasRejoinedKeys = false;
};

void requireWithinLimits(size_t keys, size_t bytes = 0);
/// "16, 8", also if it is broken within a number.
Shape parseNumbers(std::string_view text);

/// Reads the list of keys with which `rest` starts, however it is written, and moves past it.
std::vector<std::string> takeKeyList(LoadLog& log, std::string_view& rest);
/// Reads the tables of transformers' LOAD REPORT, and returns the places of their rows.
std::vector<std::string_view> readLoadTables(LoadLog& log);

struct Understood {
    std::string_view place;
    /// One of a run of lines, of which a notebook or a clipboard may have left some out.
    bool isOneOfMany = false;
};

/// Refuses or doubts the rest of the text, where it shows that keys were lost.
void checkWhatIsLeft(LoadLog& log, std::vector<Understood> understood);

} // namespace ckptscope::loadlog
