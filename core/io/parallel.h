#pragma once

#include <cstddef>
#include <functional>

namespace ckptscope {

unsigned defaultThreadCount();
/// For the whole process; 0 goes back to one for each core, up to 8.
void setDefaultThreadCount(unsigned threads);

/// Calls `work(index, thread)` for each index below `count`, starting them in order. `thread` is below
/// `threads`, for buffers that are reused. After a failure nothing more starts, and the exception of the
/// lowest index is thrown, so that the message does not depend on timing.
void parallelFor(size_t count, unsigned threads, const std::function<void(size_t, unsigned)>& work);

/// Many cheap items go to threads in parts of a few thousand.
constexpr size_t itemsInPart = 8192;

constexpr size_t partsOf(size_t count)
{
    return (count + itemsInPart - 1) / itemsInPart;
}

/// Calls `work(index)` for each. Those of one part come in order, on one thread.
template <typename Work>
void parallelForMany(size_t count, Work work)
{
    parallelFor(partsOf(count), defaultThreadCount(), [&](size_t part, unsigned /*thread*/) {
        for (size_t index = part * itemsInPart; index < count && index < (part + 1) * itemsInPart; ++index) {
            work(index);
        }
    });
}

} // namespace ckptscope
