#pragma once

#include "core/remap/rule.h"

namespace ckptscope {

/// A bit for each segment. A key that lacks one of a plain pattern's bits cannot match it, and most keys match few.
uint64_t segmentBits(std::string_view path);

struct MapBits {
    uint64_t needed = 0;
    /// Those that a key may have gained from the map.
    uint64_t added = 0;

    bool mayMatch(uint64_t keyBits) const { return (needed & ~keyBits) == 0; }
};
MapBits bitsOf(const MapRule& map);

} // namespace ckptscope
