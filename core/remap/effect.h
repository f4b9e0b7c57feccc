#pragma once

#include "core/remap/plan.h"

namespace ckptscope {

/// What a change of rules does, counted in keys.
struct Effect {
    /// Model keys that now load.
    int64_t fixed = 0;
    /// Checkpoint keys that are no longer unexpected.
    int64_t placed = 0;
    /// Model keys that no longer load, or that are newly in conflict.
    int64_t broken = 0;
    /// Model keys that load as before, but from another tensor.
    int64_t replaced = 0;
    /// Model keys that now get a tensor of the wrong shape.
    int64_t mismatched = 0;
    /// Excluded model keys that now get a tensor, which will not load.
    int64_t blocked = 0;
    /// Model keys that are newly excluded.
    int64_t kept = 0;
};

/// Both plans have the same checkpoint and model. Without a model there is nothing to count.
Effect effectOf(const Plan& before, const Plan& after);
/// "fixes 30 model keys and 30 unexpected, breaks none".
std::string describe(const Effect& effect);

} // namespace ckptscope
