#include "core/io/buffer_pool.h"

#include <algorithm>
#include <bit>

namespace ckptscope {
namespace {

/// Few sizes, so that buffers are taken again, and yet little more than what is asked for.
size_t capacityFor(size_t bytes)
{
    const size_t step = std::clamp<size_t>(std::bit_floor(bytes) / 4, 1 << 12, 1 << 21);
    return (bytes + step - 1) / step * step;
}

} // namespace

std::shared_ptr<std::byte> BufferPool::take(size_t bytes)
{
    const size_t capacity = capacityFor(bytes);
    std::unique_lock lock(m_mutex);
    Buffer buffer;
    if (const auto idle = std::ranges::find(m_idle, capacity, [](const Buffer& each) { return each->bytes().size(); });
        idle != m_idle.end()) {
        buffer = std::move(*idle);
        m_idle.erase(idle);
        m_idleBytes -= std::ssize(buffer->bytes());
    }
    lock.unlock();
    Pages* const pages = buffer ? buffer.release() : new Pages(capacity);
    return {pages->bytes().data(), [this, pages](std::byte* /*start*/) { giveBack(Buffer(pages)); }};
}

void BufferPool::giveBack(Buffer buffer)
{
    constexpr size_t mostIdle = 256;
    const std::scoped_lock lock(m_mutex);
    m_idleBytes += std::ssize(buffer->bytes());
    m_idle.push_front(std::move(buffer));
    for (; m_idleBytes > m_mostIdleBytes || m_idle.size() > mostIdle; m_idle.pop_back()) {
        m_idleBytes -= std::ssize(m_idle.back()->bytes());
    }
}

} // namespace ckptscope
