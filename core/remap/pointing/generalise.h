#pragma once

#include "core/remap/rule.h"

#include <span>

/// From one example of a rename to the patterns that could have been meant.
namespace ckptscope {

/// Map rules that turn the path `from` into `to` in every layer, from the loosest to one anchored at the front.
std::vector<MapRule> generalisations(std::string_view from, std::string_view to);

/// Patterns for a tensor and for its parts, in every layer.
struct GroupPattern {
    std::string whole;
    std::vector<std::string> parts;
    /// Whichever side is matched must be matched from the front.
    bool isAnchored = false;
};

constexpr std::string_view countingIndex = "{e}";

/// From the loosest to the narrowest. If they `count`, a number that the parts have and the whole lacks becomes
/// countingIndex, and parts that are then alike are given once; there are none if the numbers do not rise.
std::vector<GroupPattern> groupGeneralisations(std::string_view whole, const std::vector<std::string>& parts,
                                               bool count);

/// The shortest pattern that matches, among `keys`, just what allLayersPattern does.
std::string shortestPattern(std::string_view path, bool isKey, const std::vector<std::string_view>& keys);

/// For paths that differ only in numbered segments: the rule that moves just these layers to the place of the
/// `targets` in each. Unset unless the numbers run alike on both sides.
std::optional<MapRule> mapOfLayers(const std::vector<std::string>& paths, const std::vector<std::string>& targets,
                                   bool areKeys);

/// The path that has these segments.
std::string joined(std::span<const std::string> segments);
/// The pattern for exactly this key, or for this scope and all below it.
std::string exactPattern(std::string_view path, bool isKey);
/// The same in every layer: each numbered segment matches any number.
std::string allLayersPattern(std::string_view path, bool isKey);

} // namespace ckptscope
