#include "core/values/slabs.h"

#include "core/io/checked.h"
#include "core/io/planned_reads.h"
#include "core/io/stopping.h"
#include "core/tensor/recipe.h"

#include <algorithm>
#include <mutex>

namespace ckptscope {
namespace {

/// Hands out the slabs in batches, whose reads are planned together.
class SlabBatches {
public:
    SlabBatches(const std::vector<Slicing>& items, unsigned threads) : m_items(items), m_threads(threads) {}

    /// Empty at the end.
    std::vector<Slab> next(ReadPlan& plan)
    {
        std::vector<Slab> slabs;
        while (m_item < m_items.size() && !isFull(plan)) {
            const Slicing& item = m_items[m_item];
            if (m_done < item.count) {
                throwIfStopped();
                expect(slabs.emplace_back(
                           Slab{m_item, item.first + m_done, std::min(item.slabLength, item.count - m_done)}),
                       plan);
                m_done += slabs.back().count;
            } else {
                ++m_item;
                m_done = 0;
            }
        }
        return slabs;
    }

private:
    /// A batch ends within an item only if it must, since the slabs of one tensor share the most.
    bool isFull(const ReadPlan& plan) const
    {
        const size_t patience = m_done == 0 ? 1 : 8;
        return plan.steps() >= patience * 2048 || plan.needs() >= patience * 50'000;
    }

    void expect(const Slab& slab, ReadPlan& plan) const
    {
        // A slab is held as it is stored, as fp32 and, where it is transposed, once more.
        constexpr int64_t bytesForAnElement = 10;
        const Slicing& item = m_items[slab.item];
        plan.beginStep(bytesForAnElement * slab.count * std::ssize(item.tensors) * m_threads);
        for (const Recipe* tensor : item.tensors) {
            expectSlab(*tensor, slab.first, slab.count, plan);
        }
        if (item.bytes) {
            item.bytes->expect(slab.first, slab.count, plan);
        }
    }

    const std::vector<Slicing>& m_items;
    unsigned m_threads;
    size_t m_item = 0;
    int64_t m_done = 0;
};

} // namespace

void Work::report(double share) const
{
    if (stop.stop_requested()) {
        throw Cancelled();
    }
    if (progress) {
        progress(share);
    }
}

Work Work::stage(double from, double to) const
{
    Work part = *this;
    if (progress) {
        part.progress = [whole = progress, from, to](double share) { whole(from + share * (to - from)); };
    }
    return part;
}

Slicing slicingOf(std::vector<const Recipe*> tensors, unsigned threads)
{
    // Where the plan can hold a transposed tensor whole, small slabs cost no more reads.
    constexpr int64_t mostHeldBytes = ReadPlan::memoryBytes * 5 / 6;
    int64_t bytes = 0;
    std::ranges::for_each(tensors, [&bytes](const Recipe* tensor) { bytes += tensor->byteSize(); });
    const Recipe& slowest = **std::ranges::max_element(tensors, {}, &Recipe::isTransposed);
    const unsigned readers = std::max(threads, 2U) * tensors.size() * (bytes <= mostHeldBytes ? 4 : 1);
    return {slowest.count(), slabLengthOf(slowest, readers), std::move(tensors)};
}

void forEachSlab(const std::vector<Slicing>& items, const Work& work,
                 const std::function<void(const Slab&, unsigned)>& visit)
{
    const StopScope scope(work.stop);
    int64_t total = 0;
    for (const Slicing& item : items) {
        total = checkedAdd(total, item.count);
    }
    std::mutex mutex;
    int64_t done = 0;
    for (SlabBatches batches(items, work.threads);;) {
        ReadPlan plan;
        const std::vector<Slab> slabs = batches.next(plan);
        if (slabs.empty()) {
            return;
        }
        PlannedReads reads(std::move(plan));
        parallelFor(slabs.size(), work.threads, [&](size_t index, unsigned thread) {
            throwIfStopped();
            const PlannedReads::Step step(reads, index);
            visit(slabs[index], thread);
            if (work.progress) {
                const std::scoped_lock lock(mutex);
                done += slabs[index].count;
                work.progress(static_cast<double>(done) / static_cast<double>(total));
            }
        });
    }
}

} // namespace ckptscope
