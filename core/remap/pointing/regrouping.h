#pragma once

#include "core/remap/pointing/pointing.h"

/// Turns pointing at rows into the rules that change tensors.
namespace ckptscope {

struct Regrouping {
    /// To be appended to the plan's rules. There are two where experts are both stacked and joined.
    Rules rules{};
    Effect effect{};
};

/// The split or unstack of one source into several targets, or the concat or stack of several sources into one
/// target, in the order given and in every layer. One source and one target make a stack or an unstack if their
/// ranks differ by one. Unset where no such rule can be written.
std::optional<Regrouping> proposeRegrouping(const Plan& plan, std::vector<Pointee> sources,
                                            std::vector<Pointee> targets);

/// A transform of the key that the rules now call `key`, in every layer, with what the shapes and configs can tell
/// filled in.
TransformRule proposeTransform(const Plan& plan, const std::string& key, Transform transform);

} // namespace ckptscope
