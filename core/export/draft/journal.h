#pragma once

#include "core/export/written.h"
#include "core/io/platform/atomic_output.h"

#include <functional>
#include <optional>
#include <set>

namespace ckptscope {

/// What one writer has put into a draft, a line for each slab. It is not flushed to the disk, so a line counts only
/// once the draft's bytes have been held against its CRC.
class Journal {
public:
    /// Its file is made in `folder` with the first lines, and its name starts with the fingerprint.
    Journal(std::filesystem::path folder, std::function<std::string()> fingerprint, std::string shownAs);

    void add(size_t file, const WrittenStretch& stretch);
    /// Returns whether it is time to flush. A small export never is, and so pays nothing.
    bool isDue() const;
    void flush(const std::set<std::string>& damagedSources);
    void close();

private:
    std::filesystem::path m_folder;
    std::function<std::string()> m_fingerprint;
    std::string m_shownAs;
    std::optional<OutputFile> m_file;
    int64_t m_size = 0;
    std::string m_lines;
    int64_t m_bytesInLines = 0;
    std::set<std::string> m_damaged;
};

/// What all the writers of a draft have noted.
struct JournalEntries {
    /// By the number of the file.
    std::map<size_t, std::vector<WrittenStretch>> stretches{};
    std::set<std::string> damagedSources{};
};

bool hasJournal(const std::filesystem::path& folder, const std::string& fingerprint);
JournalEntries readJournals(const std::filesystem::path& folder, const std::string& fingerprint);

} // namespace ckptscope
