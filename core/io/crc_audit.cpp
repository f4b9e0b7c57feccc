#include "core/io/crc_audit.h"

#include "core/io/zip_layout.h"

#include <algorithm>
#include <utility>

namespace ckptscope {
namespace {

/// Bounds the memory where reads are scattered, as in a huge transposed tensor.
constexpr int64_t mostRuns = 200'000;
/// What may be read for the checksum alone: so many bytes, or this share of the member.
constexpr int64_t smallGapBytes = int64_t{1} << 16;
constexpr int64_t smallGapShare = 16;

thread_local CrcAudit* listener = nullptr;

} // namespace

CrcAudit::Listening::Listening(CrcAudit& audit) : m_previous(std::exchange(listener, &audit)) {}

CrcAudit::Listening::~Listening()
{
    listener = m_previous;
}

void CrcAudit::noteRead(const SourcePtr& archive, const ZipEntry& entry, const SourcePtr& member, int64_t offset,
                        std::span<const std::byte> bytes)
{
    // torch.serialization.set_crc32_options(False) writes zeros.
    if (!listener || entry.crc == 0 || bytes.empty()) {
        return;
    }
    const uint32_t crc = crc32Of(bytes);
    const std::scoped_lock lock(listener->m_mutex);
    auto& tallies = listener->m_tallies;
    const auto tally =
        tallies.try_emplace({archive.get(), entry.headerOffset}, Tally{archive, member, entry.crc}).first;
    listener->addUncovered(tally->second, offset, bytes, crc);
    if (listener->settle(tally->second)) {
        tallies.erase(tally);
        --listener->m_runs;
    }
}

std::set<std::string> CrcAudit::damagedFiles()
{
    const std::scoped_lock lock(m_mutex);
    for (auto& [key, tally] : std::exchange(m_tallies, {})) {
        const int64_t size = tally.member->size();
        if (size - tally.covered - tally.forgotten <= std::max(smallGapBytes, size / smallGapShare)) {
            fillGaps(tally);
            settle(tally);
        }
    }
    m_runs = 0;
    return m_damaged;
}

/// Views of one storage may overlap. A CRC cannot be cut, so the parts that are new get their own. `crc` is that of all
/// the bytes, which is taken before the lock since it usually serves.
void CrcAudit::addUncovered(Tally& tally, int64_t offset, std::span<const std::byte> bytes, uint32_t crc)
{
    const int64_t end = offset + std::ssize(bytes);
    for (int64_t start = offset; start < end;) {
        const auto next = tally.runs.upper_bound(start);
        if (next != tally.runs.begin()) {
            start = std::max(start, std::prev(next)->first + std::prev(next)->second.length);
        }
        const int64_t stop = next == tally.runs.end() ? end : std::min(end, next->first);
        if (start < stop) {
            const auto part = bytes.subspan(start - offset, stop - start);
            add(tally, start, {stop - start, part.size() == bytes.size() ? crc : crc32Of(part)});
        }
        start = stop;
    }
}

void CrcAudit::add(Tally& tally, int64_t offset, Run run)
{
    auto& runs = tally.runs;
    const auto next = runs.lower_bound(offset);
    auto previous = next == runs.begin() ? runs.end() : std::prev(next);
    const int64_t gapBefore = previous == runs.end() ? 1 : offset - previous->first - previous->second.length;
    const int64_t gapAfter = next == runs.end() ? 1 : next->first - offset - run.length;
    if (gapBefore > 0 && gapAfter > 0 && m_runs >= mostRuns) {
        tally.forgotten += run.length;
        return;
    }
    const auto append = [](Run& front, Run back) {
        front = {front.length + back.length, combineCrc32(front.crc, back.crc, back.length)};
    };
    tally.covered += run.length;
    if (gapAfter == 0) {
        append(run, next->second);
        runs.erase(next);
        --m_runs;
    }
    if (gapBefore == 0) {
        append(previous->second, run);
    } else {
        runs.emplace(offset, run);
        ++m_runs;
    }
}

void CrcAudit::fillGaps(Tally& tally)
{
    while (tally.covered < tally.member->size()) {
        const auto& runs = tally.runs;
        const int64_t start = runs.contains(0) ? runs.at(0).length : 0;
        const auto next = runs.upper_bound(start);
        const int64_t end = next == runs.end() ? tally.member->size() : next->first;
        const std::string bytes = tally.member->readString(start, std::min(end - start, smallGapBytes));
        m_runs = 0; // these runs end up as one, so none may be left out
        add(tally, start, {std::ssize(bytes), crc32Of(std::as_bytes(std::span(bytes)))});
    }
}

bool CrcAudit::settle(const Tally& tally)
{
    const bool isWhole = tally.covered == tally.member->size();
    if (isWhole && tally.runs.at(0).crc != tally.expected) {
        m_damaged.insert(tally.archive->name());
    }
    return isWhole;
}

} // namespace ckptscope
