#include "core/io/buffer_pool.h"

#include <bit>

namespace ckptscope {

std::shared_ptr<std::byte> BufferPool::take(size_t bytes)
{
    const size_t capacity = std::bit_ceil(bytes);
    const std::scoped_lock lock(m_mutex);
    auto idle = m_idle.extract(capacity);
    m_idleBytes -= idle ? capacity : 0;
    return {idle ? idle.mapped().release() : new std::byte[capacity],
            [this, capacity](std::byte* buffer) { giveBack(Buffer(buffer), capacity); }};
}

void BufferPool::giveBack(Buffer buffer, size_t capacity)
{
    constexpr size_t mostIdleBytes = size_t{48} << 20;
    const std::scoped_lock lock(m_mutex);
    if (m_idleBytes + capacity <= mostIdleBytes) {
        m_idleBytes += capacity;
        m_idle.emplace(capacity, std::move(buffer));
    }
}

} // namespace ckptscope
