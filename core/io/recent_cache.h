#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

namespace ckptscope {

/// Keeps a costly resource for the few owners that used theirs last. A resource that is evicted
/// while in use lives on until its user lets go.
template <typename Resource>
class RecentCache {
public:
    explicit RecentCache(size_t capacity) noexcept : m_capacity(capacity) {}

    template <typename Create>
    std::shared_ptr<Resource> get(const void* owner, Create create)
    {
        if (auto resource = find(owner)) {
            return resource;
        }
        // Outside the lock, since opening a file on network storage can take long.
        std::shared_ptr<Resource> resource = create();
        const std::scoped_lock lock(m_mutex);
        m_entries.push_front({owner, resource});
        if (m_entries.size() > m_capacity) {
            m_entries.pop_back();
        }
        return resource;
    }

    /// An owner calls this before it dies, since its address may be used again.
    void forget(const void* owner)
    {
        const std::scoped_lock lock(m_mutex);
        m_entries.remove_if([owner](const Entry& entry) { return entry.owner == owner; });
    }

private:
    struct Entry {
        const void* owner;
        std::shared_ptr<Resource> resource;
    };

    std::shared_ptr<Resource> find(const void* owner)
    {
        const std::scoped_lock lock(m_mutex);
        const auto found = std::ranges::find(m_entries, owner, &Entry::owner);
        if (found == m_entries.end()) {
            return nullptr;
        }
        m_entries.splice(m_entries.begin(), m_entries, found);
        return found->resource;
    }

    size_t m_capacity;
    std::mutex m_mutex;
    std::list<Entry> m_entries;
};

} // namespace ckptscope
