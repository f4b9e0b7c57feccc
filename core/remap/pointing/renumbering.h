#pragma once

#include "core/remap/rule.h"

/// Renames that count from another number, as "layer1" does that becomes "stages.0".
namespace ckptscope {

/// Two segments that end in a number.
struct NumberPair {
    size_t sourceSegment = 0;
    size_t targetSegment = 0;
    int64_t shift = 0;
};

/// The numbers of two paths, paired in their order. Empty unless both have equally many.
std::vector<NumberPair> numberPairsOf(std::string_view from, std::string_view to);

/// As generalisations, with an index and a shift for each of those pairs.
std::vector<MapRule> renumberings(std::string_view from, std::string_view to);

} // namespace ckptscope
