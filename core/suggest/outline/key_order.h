#pragma once

#include <functional>
#include <vector>

namespace ckptscope::suggest {

/// Whether the keys come as the model declares them, and not sorted.
template <typename Entry, typename KeyOf = std::identity>
bool isDeclaredOrder(const std::vector<Entry>& entries, KeyOf keyOf = {})
{
    // safetensors sorts by type first, so a sorted file may start over a few times.
    size_t descents = 0;
    for (size_t i = 1; i < entries.size(); ++i) {
        descents += std::invoke(keyOf, entries[i]) < std::invoke(keyOf, entries[i - 1]) ? 1 : 0;
    }
    return descents * 20 > entries.size();
}

} // namespace ckptscope::suggest
