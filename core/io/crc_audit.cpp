#include "core/io/crc_audit.h"

#include "core/io/parallel.h"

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
        if (size - tally.runs.coveredBytes() - tally.forgotten <= std::max(smallGapBytes, size / smallGapShare)) {
            fillGaps(tally);
            settle(tally);
        }
    }
    m_runs = 0;
    return m_damaged;
}

std::set<std::string> CrcAudit::damagedSoFar()
{
    const std::scoped_lock lock(m_mutex);
    return m_damaged;
}

/// Views of one storage may overlap. A CRC cannot be cut, so the parts that are new get their own. `crc` is that of all
/// the bytes, which is taken before the lock since it usually serves.
void CrcAudit::addUncovered(Tally& tally, int64_t offset, std::span<const std::byte> bytes, uint32_t crc)
{
    const int64_t end = offset + std::ssize(bytes);
    for (auto gap = tally.runs.gapFrom(offset); gap.start < end; gap = tally.runs.gapFrom(gap.end)) {
        const auto part = bytes.subspan(gap.start - offset, std::min(gap.end, end) - gap.start);
        if (m_runs >= mostRuns && !tally.runs.touches(gap.start, std::ssize(part))) {
            tally.forgotten += std::ssize(part);
            continue;
        }
        m_runs -= tally.runs.runCount();
        tally.runs.add(gap.start, std::ssize(part), part.size() == bytes.size() ? crc : crc32Of(part));
        m_runs += tally.runs.runCount();
    }
}

void CrcAudit::fillGaps(Tally& tally)
{
    struct Gap {
        int64_t start = 0;
        int64_t length = 0;
        uint32_t crc = 0;
    };
    constexpr int64_t longestRead = int64_t{1} << 20;
    constexpr unsigned atOnce = 16; // since from far away each takes a round trip
    const int64_t size = tally.member->size();
    // A strided view may leave a gap in every row. Reading it all again is then cheaper.
    if (tally.runs.runCount() > size / smallGapBytes + 1) {
        tally.runs = {};
    }
    std::vector<Gap> gaps;
    for (auto gap = tally.runs.gapFrom(0); gap.start < size;
         gap = tally.runs.gapFrom(gaps.back().start + gaps.back().length)) {
        gaps.push_back({gap.start, std::min(std::min(gap.end, size) - gap.start, longestRead)});
    }
    parallelFor(gaps.size(), atOnce, [&](size_t index, unsigned /*thread*/) {
        const std::string bytes = tally.member->readString(gaps[index].start, gaps[index].length);
        gaps[index].crc = crc32Of(std::as_bytes(std::span(bytes)));
    });
    for (const auto& [start, length, crc] : gaps) {
        tally.runs.add(start, length, crc);
    }
}

bool CrcAudit::settle(const Tally& tally)
{
    const bool isWhole = tally.runs.coveredBytes() == tally.member->size();
    if (isWhole && tally.runs.crc() != tally.expected) {
        m_damaged.insert(tally.archive->name());
    }
    return isWhole;
}

} // namespace ckptscope
