#pragma once

#include "core/io/platform/memory.h"

#include <deque>
#include <memory>
#include <mutex>

namespace ckptscope {

/// Hands large buffers out again, since the system clears each fresh one. It must outlive its buffers.
class BufferPool {
public:
    explicit BufferPool(int64_t mostIdleBytes) : m_mostIdleBytes(mostIdleBytes) {}

    /// Not cleared.
    std::shared_ptr<std::byte> take(size_t bytes);

private:
    using Buffer = std::unique_ptr<Pages>;

    void giveBack(Buffer buffer);

    int64_t m_mostIdleBytes;
    std::mutex m_mutex;
    /// The latest first.
    std::deque<Buffer> m_idle;
    int64_t m_idleBytes = 0;
};

} // namespace ckptscope
