#pragma once

#include "core/remap/plan.h"
#include "core/tensor/key_index.h"

namespace ckptscope {

/// A copy of a plan that has a model, ready to be changed for other rules.
class ReusablePlan {
public:
    explicit ReusablePlan(const Plan& plan);

    /// What makeLeanPlan gives for the same two sides. While both lists of rules act key by key, it changes just the
    /// keys that fare differently, in place. Call it once.
    Plan with(Rules rules);

private:
    Plan m_plan;
    KeyIndex m_index;
};

} // namespace ckptscope
