#pragma once

#include <functional>
#include <mutex>
#include <optional>

namespace ckptscope {

/// A value that is worked out on first use, by one thread. If that throws, the next use tries again.
template <typename Value>
class Lazy {
public:
    explicit Lazy(std::function<Value()> compute) : m_compute(std::move(compute)) {}

    const Value& get() const
    {
        const std::scoped_lock lock(m_mutex);
        if (!m_value) {
            m_value = m_compute();
        }
        return *m_value;
    }

private:
    std::function<Value()> m_compute;
    mutable std::mutex m_mutex;
    mutable std::optional<Value> m_value;
};

} // namespace ckptscope
