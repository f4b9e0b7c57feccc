#include "core/export/draft/journal.h"

#include "core/text/strings.h"
#include "core/text/unicode.h"

#include <fmt/format.h>

#include <array>
#include <fstream>
#include <random>
#include <utility>

namespace ckptscope {
namespace {

constexpr std::string_view damageMark = "damaged ";

std::vector<std::filesystem::path> journalsIn(const std::filesystem::path& folder, const std::string& fingerprint)
{
    std::vector<std::filesystem::path> journals;
    std::error_code gone;
    for (std::filesystem::directory_iterator entry(folder, gone); !gone && entry != end(entry); entry.increment(gone)) {
        if (entry->path().filename().native().starts_with(fingerprint + "-")) {
            journals.push_back(entry->path());
        }
    }
    return journals;
}

void addLine(std::string_view line, JournalEntries& entries)
{
    if (line.starts_with(damageMark)) {
        entries.damagedSources.emplace(line.substr(damageMark.size()));
        return;
    }
    const std::vector<std::string_view> words = split(line, ' ');
    std::array<int64_t, 7> numbers{};
    if (words.size() == numbers.size()) {
        std::ranges::transform(words, numbers.begin(),
                               [](std::string_view word) { return parseNatural(word).value_or(-1); });
        if (const auto [file, placement, start, length, crc, overflows, nans] = numbers;
            std::ranges::min(numbers) >= 0) {
            entries.stretches[file].push_back(
                {{static_cast<size_t>(placement), start, length}, static_cast<uint32_t>(crc), overflows, nans});
        }
    }
}

} // namespace

Journal::Journal(std::filesystem::path folder, std::function<std::string()> fingerprint, std::string shownAs)
    : m_folder(std::move(folder)), m_fingerprint(std::move(fingerprint)), m_shownAs(std::move(shownAs))
{
}

void Journal::add(size_t file, const WrittenStretch& stretch)
{
    fmt::format_to(std::back_inserter(m_lines), "{} {} {} {} {} {} {}\n", file, stretch.placement, stretch.start,
                   stretch.length, stretch.crc, stretch.overflows, stretch.nans);
    m_bytesInLines += stretch.length;
}

bool Journal::isDue() const
{
    constexpr int64_t mostLost = int64_t{4} << 20;
    return m_bytesInLines >= mostLost;
}

void Journal::flush(const std::set<std::string>& damagedSources)
{
    for (const std::string& source : damagedSources) {
        if (m_damaged.insert(source).second) {
            m_lines.insert(0, fmt::format("{}{}\n", damageMark, printable(source)));
        }
    }
    if (!m_file) {
        // A file for each writer, since appending from several nodes is not safe on NFS.
        std::random_device random;
        m_file.emplace(m_folder / fmt::format("{}-{:08x}{:08x}", m_fingerprint(), random(), random()), m_shownAs);
    }
    m_file->write(m_size, std::as_bytes(std::span(m_lines)));
    m_size += std::ssize(std::exchange(m_lines, {}));
    m_bytesInLines = 0;
}

void Journal::close()
{
    if (m_file) {
        m_file->close(false);
        m_file.reset();
        m_size = 0;
    }
}

bool hasJournal(const std::filesystem::path& folder, const std::string& fingerprint)
{
    return !journalsIn(folder, fingerprint).empty();
}

JournalEntries readJournals(const std::filesystem::path& folder, const std::string& fingerprint)
{
    JournalEntries entries;
    for (const std::filesystem::path& path : journalsIn(folder, fingerprint)) {
        std::ifstream journal(path);
        // A last line without its end was cut off, or is being written.
        for (std::string line; std::getline(journal, line) && !journal.eof();) {
            addLine(line, entries);
        }
    }
    return entries;
}

} // namespace ckptscope
