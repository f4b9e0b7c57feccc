#pragma once

#include "core/learn/script.h"
#include "core/remap/pattern/last_numbers.h"

/// One rule's patterns for steps that differ only in the numbers in their keys.
namespace ckptscope::learn {

/// Steps that one pair of texts describes: those of a module's weight and bias, or a whole stack of numbered parts.
struct Bundle {
    Json rule;
    /// Keys, or else modules.
    Keys from;
    Keys to;
    bool isModule = false;
    /// Which number counts the parts, in the one text of `from` or of `to`.
    std::optional<size_t> fromCounter{};
    std::optional<size_t> toCounter{};
    std::vector<const KeyStep*> steps{};
};

using Bundles = std::vector<const Bundle*>;

/// The key without its numbers.
std::string skeletonOf(std::string_view key);
Shape numbersIn(std::string_view key);
/// Which of the numbers in a key or a module's path look like those of layers, leaving out the `counter`.
std::vector<size_t> layerPlacesIn(std::string_view text, bool isModule, std::optional<size_t> counter = {});

/// The rule that does just these steps among these names, if there is one. The bundles have equal skeletons.
std::optional<Rule> ruleFor(const Bundles& bundles, const std::set<std::string>& names);
/// Two or more groups, by the number in which it is likeliest that each has a rule. There are several bundles.
std::vector<Bundles> divided(const Bundles& bundles);

} // namespace ckptscope::learn
