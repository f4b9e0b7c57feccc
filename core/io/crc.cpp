#include "core/io/crc.h"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <limits>

namespace ckptscope {

uint32_t crc32Of(std::span<const std::byte> bytes)
{
    return bytes.empty() ? 0 : libdeflate_crc32(0, bytes.data(), bytes.size());
}

uint32_t combineCrc32(uint32_t first, uint32_t second, int64_t secondLength)
{
    return crc32_combine(first, second, secondLength);
}

void CrcRuns::add(int64_t offset, int64_t length, uint32_t crc)
{
    if (length == 0) {
        return;
    }
    const auto append = [](Run& front, Run back) {
        front = {front.length + back.length, combineCrc32(front.crc, back.crc, back.length)};
    };
    m_covered += length;
    Run run{length, crc};
    if (const auto next = m_runs.extract(offset + length)) {
        append(run, next.mapped());
    }
    const auto after = m_runs.lower_bound(offset);
    if (after != m_runs.begin() && std::prev(after)->first + std::prev(after)->second.length == offset) {
        append(std::prev(after)->second, run);
    } else {
        m_runs.emplace_hint(after, offset, run);
    }
}

bool CrcRuns::touches(int64_t offset, int64_t length) const
{
    return m_runs.contains(offset + length) || (offset > 0 && gapFrom(offset - 1).start == offset);
}

CrcRuns::Gap CrcRuns::gapFrom(int64_t offset) const
{
    const auto next = m_runs.upper_bound(offset);
    const int64_t covered = next == m_runs.begin() ? 0 : std::prev(next)->first + std::prev(next)->second.length;
    return {std::max(offset, covered), next == m_runs.end() ? std::numeric_limits<int64_t>::max() : next->first};
}

uint32_t CrcRuns::crc() const
{
    return m_runs.contains(0) ? m_runs.at(0).crc : 0;
}

} // namespace ckptscope
