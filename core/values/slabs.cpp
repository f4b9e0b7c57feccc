#include "core/values/slabs.h"

#include "core/io/checked.h"
#include "core/io/planned_reads.h"
#include "core/io/stopping.h"
#include "core/places/place.h"
#include "core/tensor/band.h"
#include "core/tensor/recipe.h"

#include <algorithm>
#include <mutex>

namespace ckptscope {
namespace {

int64_t bytesIn(const std::vector<const Recipe*>& tensors)
{
    int64_t bytes = 0;
    std::ranges::for_each(tensors, [&bytes](const Recipe* tensor) { bytes += tensor->byteSize(); });
    return bytes;
}

/// A slab is held as it is stored, as fp32 and, where it is transposed, once more.
int64_t bytesOfWork(int64_t slabLength, const std::vector<const Recipe*>& tensors, unsigned threads)
{
    constexpr int64_t bytesForAnElement = 10;
    return bytesForAnElement * slabLength * std::ssize(tensors) * threads;
}

bool isFar(const std::vector<const Recipe*>& tensors)
{
    return std::ranges::any_of(
        tensors, [](const Recipe* tensor) { return std::ranges::any_of(provenanceOf(*tensor).files, hasScheme); });
}

std::vector<const Recipe*> transposedAmong(std::vector<const Recipe*> tensors)
{
    std::erase_if(tensors, [](const Recipe* tensor) { return !tensor->isTransposed(); });
    return tensors;
}

/// Of one element of each.
int64_t elementBytesOf(const std::vector<const Recipe*>& tensors)
{
    return bytesIn(tensors) / tensors[0]->count();
}

/// Slabs whose reads are planned together.
struct Batch {
    std::vector<Slab> slabs{};
    ReadPlan plan{};
    /// Then all slabs are of one item, and each so many of them share a band of these tensors.
    std::vector<const Recipe*> banded{};
    size_t slabsInBand = SIZE_MAX;

    std::span<const Slab> bandFrom(size_t first) const
    {
        return std::span(slabs).subspan(first, std::min(slabsInBand, slabs.size() - first));
    }
};

int64_t elementsIn(std::span<const Slab> slabs)
{
    return slabs.back().first + slabs.back().count - slabs.front().first;
}

class SlabBatches {
public:
    SlabBatches(const std::vector<Slicing>& items, unsigned threads) : m_items(items), m_threads(threads) {}

    /// It has no slabs at the end.
    Batch next()
    {
        Batch batch;
        while (m_item < m_items.size() && !isFull(batch.plan)) {
            const Slicing& item = m_items[m_item];
            if (m_done >= item.count) {
                ++m_item;
                m_done = 0;
            } else if (item.bandLength > 0) {
                return batch.slabs.empty() ? wholeItemInBands() : std::move(batch);
            } else {
                expect(batch.slabs.emplace_back(nextSlab()), item.tensors, 0, batch.plan);
            }
        }
        return batch;
    }

private:
    /// A batch ends within an item only if it must, since the slabs of one tensor share the most.
    bool isFull(const ReadPlan& plan) const
    {
        const size_t patience = m_done == 0 ? 1 : 8;
        return plan.steps() >= patience * 2048 || plan.needs() >= patience * 50'000;
    }

    Slab nextSlab()
    {
        const Slicing& item = m_items[m_item];
        const int64_t count = std::min(item.slabLength, item.count - m_done);
        return {m_item, item.first + std::exchange(m_done, m_done + count), count};
    }

    Batch wholeItemInBands()
    {
        const Slicing& item = m_items[m_item];
        Batch batch;
        while (m_done < item.count) {
            batch.slabs.push_back(nextSlab());
        }
        std::vector<const Recipe*> plain = item.tensors;
        std::erase_if(plain, std::mem_fn(&Recipe::isTransposed));
        batch.banded = transposedAmong(item.tensors);
        batch.slabsInBand = std::max<int64_t>(item.bandLength / item.slabLength, 1);
        const int64_t bandBytes = item.bandLength * elementBytesOf(batch.banded);
        // What is far away is planned too, and so fetched only once.
        const bool isPlanned = isFar(batch.banded);
        for (size_t index = 0; index < batch.slabs.size(); ++index) {
            expect(batch.slabs[index], plain, bandBytes, batch.plan);
            if (isPlanned && index % batch.slabsInBand == 0) {
                for (const Recipe* tensor : batch.banded) {
                    expectSlab(*tensor, batch.slabs[index].first, elementsIn(batch.bandFrom(index)), batch.plan);
                }
            }
        }
        return batch;
    }

    void expect(const Slab& slab, const std::vector<const Recipe*>& tensors, int64_t heldBytes, ReadPlan& plan) const
    {
        throwIfStopped();
        const Slicing& item = m_items[slab.item];
        plan.beginStep(heldBytes + bytesOfWork(slab.count, item.tensors, m_threads));
        for (const Recipe* tensor : tensors) {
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
    const Recipe& slowest = **std::ranges::max_element(tensors, {}, &Recipe::isTransposed);
    const unsigned readers = std::max(threads, 2U) * tensors.size();
    // Where the plan can hold a transposed tensor whole, small slabs cost no more reads.
    const int64_t shortLength = slabLengthOf(slowest, 4 * readers);
    const int64_t room = MemoryClaim::bytesLeft() - bytesOfWork(shortLength, tensors, threads);
    if (!slowest.isTransposed() || bytesIn(tensors) <= std::max(room, ReadPlan::leastRoomBytes)) {
        return {slowest.count(), shortLength, std::move(tensors)};
    }
    const int64_t longLength = slabLengthOf(slowest, readers);
    const int64_t shortestLength = slabLengthOf(slowest, UINT16_MAX);
    const std::vector<const Recipe*> transposed = transposedAmong(tensors);
    const int64_t bandBytes = MemoryClaim::bytesLeft() * (isFar(tensors) ? 2 : 4) / 7;
    const int64_t bandLength = bandBytes / elementBytesOf(transposed) / shortestLength * shortestLength;
    if (bandLength > 0 && std::ranges::all_of(transposed, [&](const Recipe* tensor) {
            return Band::pays(*tensor, bandLength, longLength);
        })) {
        return {.count = slowest.count(),
                .slabLength = shortestLength,
                .tensors = std::move(tensors),
                .bandLength = bandLength};
    }
    return {slowest.count(), longLength, std::move(tensors)};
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
    const auto count = [&](const Slab& slab) {
        if (work.progress) {
            const std::scoped_lock lock(mutex);
            done += slab.count;
            work.progress(static_cast<double>(done) / static_cast<double>(total));
        }
    };
    SlabBatches batches(items, work.threads);
    for (Batch batch = batches.next(); !batch.slabs.empty(); batch = batches.next()) {
        PlannedReads reads(std::move(batch.plan));
        for (size_t first = 0; first < batch.slabs.size(); first += batch.bandFrom(first).size()) {
            const std::span slabs = batch.bandFrom(first);
            std::deque<Band> bands;
            for (const Recipe* tensor : batch.banded) {
                bands.emplace_back(*tensor, slabs.front().first, elementsIn(slabs));
            }
            parallelFor(slabs.size(), work.threads, [&](size_t index, unsigned thread) {
                throwIfStopped();
                const PlannedReads::Step step(reads, first + index);
                const Band::Scope inBands(bands);
                visit(slabs[index], thread);
                count(slabs[index]);
            });
        }
    }
}

} // namespace ckptscope
