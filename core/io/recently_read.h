#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

namespace ckptscope {

/// Keeps it alive until newer ones have taken its share of a fixed budget.
void keepForAWhile(std::shared_ptr<const void> value, int64_t bytes);

/// Something that many slabs of a tensor need. No reader says when it is done, so it stays until others push it out.
template <typename Value>
class RecentlyRead {
public:
    /// One thread reads it, and the others wait.
    template <typename Read>
    std::shared_ptr<const Value> get(int64_t bytes, Read read) const
    {
        const std::scoped_lock lock(m_mutex);
        std::shared_ptr<const Value> value = m_value.lock();
        if (!value) {
            m_value = value = std::make_shared<const Value>(read());
            keepForAWhile(value, bytes);
        }
        return value;
    }

private:
    mutable std::mutex m_mutex;
    mutable std::weak_ptr<const Value> m_value;
};

} // namespace ckptscope
