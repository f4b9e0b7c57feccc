#include "core/values/slabs.h"

#include "core/io/checked.h"

#include <algorithm>
#include <mutex>

namespace ckptscope {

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

void forEachSlab(const std::vector<Slicing>& items, const Work& work,
                 const std::function<void(const Slab&, unsigned)>& visit)
{
    std::vector<int64_t> firstSlabs{0};
    int64_t total = 0;
    for (const auto& [count, length] : items) {
        total = checkedAdd(total, count);
        firstSlabs.push_back(firstSlabs.back() + dividedUp(count, length));
    }
    std::mutex mutex;
    int64_t done = 0;
    parallelFor(firstSlabs.back(), work.threads, [&](size_t index, unsigned thread) {
        if (work.stop.stop_requested()) {
            throw Cancelled();
        }
        const auto number = static_cast<int64_t>(index);
        const size_t item = std::ranges::upper_bound(firstSlabs, number) - firstSlabs.begin() - 1;
        const int64_t first = (number - firstSlabs[item]) * items[item].slabLength;
        const Slab slab{item, first, std::min(items[item].slabLength, items[item].count - first)};
        visit(slab, thread);
        if (work.progress) {
            const std::scoped_lock lock(mutex);
            done += slab.count;
            work.progress(static_cast<double>(done) / static_cast<double>(total));
        }
    });
}

} // namespace ckptscope
