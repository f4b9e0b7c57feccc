#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope {

/// Finds weights by their keys. It is one flat table, since with 100,000 keys the cache misses of a hash map's nodes
/// take longer than all the rules.
class KeyIndex {
public:
    /// They must outlive it.
    explicit KeyIndex(const std::vector<NamedTensor>& weights);

    /// The first with this key.
    std::optional<size_t> find(std::string_view key) const;
    /// Each weight whose key an earlier one has, with the first of those.
    const std::vector<std::pair<size_t, size_t>>& repeats() const { return m_repeats; }

private:
    struct Slot {
        uint32_t hash = 0;
        /// One more than the weight's index; 0 while the slot is free.
        uint32_t number = 0;
    };

    /// That which has the key, or else the free one where it belongs.
    size_t slotOf(std::string_view key, uint32_t hash) const;

    const std::vector<NamedTensor>& m_weights;
    std::vector<Slot> m_slots;
    std::vector<std::pair<size_t, size_t>> m_repeats;
};

} // namespace ckptscope
