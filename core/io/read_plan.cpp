#include "core/io/read_plan.h"

#include <algorithm>
#include <bit>

namespace ckptscope {

void ReadPlan::beginStep(int64_t ownBytes)
{
    m_ownBytes.push_back(ownBytes);
}

void ReadPlan::add(const FileSource& file, int64_t offset, int64_t length)
{
    // The columns of a large matrix come as millions of reads, which are not kept apart.
    constexpr size_t mostApart = 64;
    constexpr int64_t smallRead = int64_t{1} << 16;
    const auto [place, isNew] = m_places.try_emplace(&file, m_files.size());
    FileNeeds& ofFile = isNew ? m_files.emplace_back(FileNeeds{&file}) : m_files[place->second];
    const auto step = static_cast<uint32_t>(steps() - 1);
    if (isNew || ofFile.needs.back().step != step) {
        ofFile.inStep = 0;
    } else if (Need& last = ofFile.needs.back();
               (offset >= last.start && offset <= last.end) ||
               (ofFile.inStep >= mostApart && length < smallRead && offset + length >= last.start &&
                offset - last.end < 64 * smallRead)) {
        last = {std::min(last.start, offset), std::max(last.end, offset + length), last.bytes + length, last.reads + 1,
                step};
        return;
    }
    ofFile.needs.push_back({offset, offset + length, length, 1, step});
    ++ofFile.inStep;
    ++m_needCount;
}

int64_t ReadPlan::directCost() const
{
    int64_t cost = 0;
    for (const FileNeeds& ofFile : m_files) {
        for (const Need& need : ofFile.needs) {
            cost += need.bytes + need.reads * ofFile.file->cost().worthBytes;
        }
    }
    return cost;
}

ReadPlan::Schedule ReadPlan::takeSchedule()
{
    for (FileNeeds& ofFile : m_files) {
        std::ranges::sort(ofFile.needs, {}, &Need::start);
    }
    const int64_t widestGap = widestBridgedGap();
    // A step may take a little of every rank's file, and then a run of each is held at once.
    const auto share =
        std::max<int64_t>(std::bit_floor((m_memoryBytes * 2 / 7) / std::max<size_t>(m_files.size(), 4)), 1 << 18);
    std::vector<Run> all;
    for (FileNeeds& ofFile : m_files) {
        const RequestCost cost = ofFile.file->cost();
        std::vector<Run> runs = cover(ofFile, std::min(widestGap, cost.worthBytes), std::min(share, cost.longestBytes));
        dropNeedless(ofFile, runs);
        std::ranges::move(runs, std::back_inserter(all));
        ofFile.needs = {};
    }
    std::ranges::stable_sort(all, {}, [](const Run& run) { return run.steps.front(); });
    return fittedIntoMemory(std::move(all));
}

/// The narrowest gaps are read over, until they add a tenth to the bytes.
int64_t ReadPlan::widestBridgedGap() const
{
    constexpr int64_t spareForAFile = int64_t{1} << 14;
    std::vector<int64_t> gaps;
    int64_t allowed = 0;
    for (const FileNeeds& ofFile : m_files) {
        int64_t end = ofFile.needs.front().start;
        int64_t needed = 0;
        for (const Need& need : ofFile.needs) {
            if (need.start > end) {
                gaps.push_back(need.start - end);
            }
            needed += std::max<int64_t>(need.end - std::max(end, need.start), 0);
            end = std::max(end, need.end);
        }
        allowed += needed / 10 + spareForAFile;
    }
    std::ranges::sort(gaps);
    for (const int64_t gap : gaps) {
        allowed -= gap;
        if (allowed < 0) {
            return gap - 1;
        }
    }
    return INT64_MAX;
}

std::vector<ReadPlan::Run> ReadPlan::cover(const FileNeeds& ofFile, int64_t widestGap, int64_t longest)
{
    // Runs of one length that start together also end together, and then the line idles while the work catches up.
    constexpr int64_t growthBytes = int64_t{1} << 21;
    const bool isFar = ofFile.file->cost().ahead > 0;
    std::vector<Run> runs;
    for (auto need = ofFile.needs.begin(); need != ofFile.needs.end();) {
        int64_t start = need->start;
        int64_t end = need->end;
        for (; need != ofFile.needs.end() && need->start - end <= widestGap; ++need) {
            end = std::max(end, need->end);
        }
        // Cut at round offsets, where stores and disks have the ends of their own blocks.
        while (start < end) {
            const int64_t growing = growthBytes * (std::ssize(runs) + 1);
            const int64_t cut = isFar && growing < longest ? std::min(end, start + growing)
                                : end - start <= longest   ? end
                                                           : (start / longest + 1) * longest;
            runs.push_back({ofFile.file, start, cut});
            start = cut;
        }
    }
    return runs;
}

/// Gives each run its steps, and keeps only those that cost less than the reads which they stand in for.
void ReadPlan::dropNeedless(const FileNeeds& ofFile, std::vector<Run>& runs)
{
    std::vector<double> reads(runs.size());
    std::vector<double> bytes(runs.size());
    for (const Need& need : ofFile.needs) {
        for (size_t index = std::ranges::upper_bound(runs, need.start, {}, &Run::end) - runs.begin();
             index < runs.size() && runs[index].start < need.end; ++index) {
            const double share =
                static_cast<double>(std::min(need.end, runs[index].end) - std::max(need.start, runs[index].start)) /
                static_cast<double>(need.end - need.start);
            reads[index] += share * need.reads;
            bytes[index] += share * static_cast<double>(need.bytes);
            if (runs[index].steps.empty() || runs[index].steps.back() != need.step) {
                runs[index].steps.push_back(need.step);
            }
        }
    }
    const RequestCost cost = ofFile.file->cost();
    for (size_t index = 0; index < runs.size(); ++index) {
        std::vector<uint32_t>& steps = runs[index].steps;
        const auto length = static_cast<double>(runs[index].length());
        const double requests = reads[index] * static_cast<double>(cost.worthBytes);
        // From a disk, large reads that happen once go straight to their place, which saves a copy.
        const bool gains = cost.ahead > 0 || (reads[index] > 2 && requests > length / 2) || bytes[index] > length * 1.2;
        if (!gains || requests + bytes[index] < length * 0.9) {
            steps.clear();
        }
        std::ranges::sort(steps);
        steps.erase(std::ranges::unique(steps).begin(), steps.end());
    }
    std::erase_if(runs, [](const Run& run) { return run.steps.empty(); });
}

/// Settled beforehand, so that no run is fetched, pushed out and fetched again.
ReadPlan::Schedule ReadPlan::fittedIntoMemory(std::vector<Run> runs) const
{
    constexpr int64_t leastAheadBytes = int64_t{32} << 20;
    constexpr int64_t mostAheadBytes = int64_t{144} << 20;
    constexpr int64_t mostIdleBytes = int64_t{48} << 20;
    std::vector<int64_t> held(steps());
    for (Run& run : runs) {
        const bool isFar = run.file->cost().ahead > 0;
        const uint32_t last = run.steps.back();
        uint32_t step = run.steps.front();
        while (step <= last &&
               held[step] + run.length() <=
                   std::max(m_memoryBytes - m_ownBytes[step] - (isFar ? leastAheadBytes : 0), leastRoomBytes)) {
            ++step;
        }
        if (step > last) {
            std::for_each(&held[run.steps.front()], &held[last] + 1, [&run](int64_t& bytes) { bytes += run.length(); });
        } else if (isFar) {
            run.isSpilled = true;
        } else {
            run.steps.clear();
        }
    }
    std::erase_if(runs, [](const Run& run) { return run.steps.empty(); });
    int64_t spare = m_memoryBytes;
    for (size_t step = 0; step < steps(); ++step) {
        spare = std::min(spare, m_memoryBytes - m_ownBytes[step] - held[step]);
    }
    const int64_t aheadBytes = std::clamp(spare * 3 / 4, leastAheadBytes, mostAheadBytes);
    return {std::move(runs), aheadBytes, std::clamp(spare / 4, int64_t{4} << 20, mostIdleBytes)};
}

} // namespace ckptscope
