#pragma once

#include "core/remap/plan.h"

namespace ckptscope {

/// A checkpoint, or the average of several, and the keys that it feeds.
struct Feeder {
    /// "checkpoint", "average", or a source's scope.
    std::string name{};
    /// Empty for an average.
    std::string path{};
    /// Indices into the plan's targets.
    std::vector<size_t> targets{};

    /// "@decoder (/runs/lm)".
    std::string text() const;
};

/// The name of the feeder of a key that has a tensor.
std::string feederOf(const Plan& plan, const Target& target);
/// Those that feed some key that matches. Empty unless the plan has several sources.
std::vector<Feeder> feedersOf(const Plan& plan);
/// Throws an Error for a source that was brought in and not placed, since the others alone would load.
void refuseUnplacedSources(const Plan& plan);
/// Throws an Error where one source has a module as codes and another as floats. Their names differ, so neither
/// overrides the other.
void refuseCodesBesideFloats(const Plan& plan);

} // namespace ckptscope
