#include "core/model/load_error/load_log.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ckptscope::loadlog {
namespace {

size_t columnsOf(std::string_view line)
{
    return std::ranges::count_if(line, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string excerptAt(std::string_view text, std::string_view place)
{
    constexpr size_t longest = 60;
    const std::string_view start = trimmed(text.substr(between(text, place).size(), longest));
    return printable(start.substr(0, start.find('\n')));
}

} // namespace

LoadLog::LoadLog(std::string_view text) : m_text(text)
{
    for (size_t start = 0; start < text.size();) {
        const size_t end = std::min(text.find('\n', start), text.size());
        m_longestLine = std::max(m_longestLine, columnsOf(text.substr(start, end - start)));
        start = end + 1;
    }
}

bool LoadLog::isNew(std::unordered_set<std::string>& known, const std::string& key)
{
    const bool wasAdded = known.insert(key).second;
    requireWithinLimits(m_missing.size() + m_unexpected.size() + m_mismatched.size());
    return wasAdded;
}

void LoadLog::addMissing(std::string key)
{
    if (isNew(m_missing, key)) {
        m_report.missing.push_back(std::move(key));
    }
}

void LoadLog::addUnexpected(std::string key)
{
    if (isNew(m_unexpected, key)) {
        m_report.unexpected.push_back(std::move(key));
    }
}

void LoadLog::addMismatch(std::string key, std::string_view inCheckpoint, std::string_view inModel)
{
    if (isNew(m_mismatched, key)) {
        m_report.mismatches.push_back({std::move(key), parseNumbers(inCheckpoint), parseNumbers(inModel)});
    }
}

std::string LoadLog::keyAt(std::string_view place)
{
    const std::string key = rejoined(place);
    const bool isBroken = contains(trimmed(place), "\n");
    if (contains(key, "...") || contains(key, "key(s)") || contains(key, "size mismatch") ||
        (isBroken && !isPlainKey(key))) {
        refuse(place, "the key");
    }
    m_hasRejoinedKeys |= key.size() < place.size();
    return key;
}

bool LoadLog::isLineFull(std::string_view place) const
{
    const std::string_view before = between(m_text, place);
    // It may have lost a space at its start.
    return columnsOf(before.substr(before.rfind('\n') + 1)) + 1 >= m_longestLine;
}

int64_t LoadLog::lineOf(std::string_view place) const
{
    const size_t start = m_text.find_first_not_of(" \t\n", between(m_text, place).size());
    return std::ranges::count(start == std::string_view::npos ? trimmed(m_text) : m_text.substr(0, start), '\n') + 1;
}

void LoadLog::refuse(std::string_view place, std::string_view what) const
{
    throw Error(ErrorKind::Truncated, {},
                fmt::format("{} on line {} is cut off, shortened or mixed with other text, so the model would be "
                            "wrong: '{}'",
                            what, lineOf(place), excerptAt(m_text, place)),
                "Paste the whole message, or describe the model from Python");
}

void LoadLog::doubt(std::string_view place, std::string_view what)
{
    constexpr size_t mostDoubts = 5;
    if (m_report.doubts.size() < mostDoubts) {
        m_report.doubts.push_back(fmt::format("Line {} of the error {}, so the model here may be wrong: '{}'",
                                              lineOf(place), what, excerptAt(m_text, place)));
    }
}

void requireWithinLimits(size_t keys, size_t bytes)
{
    if (std::cmp_greater(keys, limits::loadErrorKeys) || std::cmp_greater(bytes, limits::textBytes)) {
        throw Error(ErrorKind::LimitExceeded, {},
                    fmt::format("past a safety limit: the text names more than {} keys or 256 MiB of them",
                                limits::loadErrorKeys),
                    "Give a checkpoint or a spec of the model instead");
    }
}

Shape parseNumbers(std::string_view text)
{
    const std::string whole = rejoined(text);
    Shape numbers;
    for (const std::string_view item : split(whole, ',')) {
        if (!trimmed(item).empty()) {
            const auto number = parseNatural(trimmed(item));
            if (!number) {
                throw damaged({}, fmt::format("[{}] is not a shape", whole));
            }
            numbers.push_back(*number);
        }
    }
    return numbers;
}

} // namespace ckptscope::loadlog
