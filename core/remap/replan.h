#pragma once

#include "core/remap/plan.h"

namespace ckptscope {

/// What makePlan gives for the same two sides with other rules. While both lists only rename and exclude, it redoes
/// just the keys that fare differently, and moves the rest out of `plan`.
Plan replan(Plan& plan, Rules rules);

/// Sets a plan's tallies from its keys.
void countKeys(Plan& plan);

} // namespace ckptscope
