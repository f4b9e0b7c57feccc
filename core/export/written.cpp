#include "core/export/written.h"

#include <algorithm>

namespace ckptscope {

void WrittenData::add(const WrittenStretch& stretch)
{
    OfPlacement& placement = m_placements[stretch.placement];
    placement.runs.add(stretch.start, stretch.length, stretch.crc);
    placement.overflows += stretch.overflows;
    placement.nans += stretch.nans;
}

std::vector<Stretch> WrittenData::missingOf(const std::vector<Stretch>& wanted) const
{
    std::vector<Stretch> missing;
    for (const auto& [placement, start, length] : wanted) {
        const CrcRuns& runs = m_placements[placement].runs;
        for (auto gap = runs.gapFrom(start); gap.start < start + length; gap = runs.gapFrom(gap.end)) {
            missing.push_back({placement, gap.start, std::min(gap.end, start + length) - gap.start});
        }
    }
    return missing;
}

int64_t bytesIn(const std::vector<Stretch>& stretches)
{
    int64_t bytes = 0;
    std::ranges::for_each(stretches, [&bytes](const Stretch& stretch) { bytes += stretch.length; });
    return bytes;
}

} // namespace ckptscope
