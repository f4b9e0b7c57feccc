#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

namespace ckptscope {

/// Hands large buffers out again. A fresh one costs a page fault for every 4 kB, and those that many threads have
/// freed stay in their heaps. It must outlive its buffers.
class BufferPool {
public:
    /// Not cleared.
    std::shared_ptr<std::byte> take(size_t bytes);

private:
    using Buffer = std::unique_ptr<std::byte[]>; // NOLINT(modernize-avoid-c-arrays)

    void giveBack(Buffer buffer, size_t capacity);

    std::mutex m_mutex;
    std::multimap<size_t, Buffer> m_idle;
    size_t m_idleBytes = 0;
};

} // namespace ckptscope
