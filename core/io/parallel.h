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

/// For many cheap items: calls `work(index)` for each, a few thousand to a task.
template <typename Work>
void parallelForMany(size_t count, Work work)
{
    constexpr size_t atOnce = 8192;
    parallelFor((count + atOnce - 1) / atOnce, defaultThreadCount(), [&](size_t part, unsigned /*thread*/) {
        for (size_t index = part * atOnce; index < count && index < (part + 1) * atOnce; ++index) {
            work(index);
        }
    });
}

} // namespace ckptscope
