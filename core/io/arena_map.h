#pragma once

#include <memory_resource>
#include <unordered_map>
#include <unordered_set>

/// Hash tables for one pass over many keys. Their nodes come from a few large blocks, since allocating each on its own
/// takes most of the time.
namespace ckptscope {

namespace detail {
struct Arena {
    std::pmr::monotonic_buffer_resource blocks;
};
} // namespace detail

template <typename Table>
class ArenaTable : private detail::Arena, public Table {
public:
    explicit ArenaTable(size_t expected) : Table(expected, &blocks) {}
};

template <typename Key, typename Value>
using ArenaMap = ArenaTable<std::pmr::unordered_map<Key, Value>>;
template <typename Key>
using ArenaSet = ArenaTable<std::pmr::unordered_set<Key>>;

} // namespace ckptscope
