#pragma once

#include "core/suggest/fixes/regroup_steps.h"

namespace ckptscope::suggest {

/// One rule for all the layers that need the same step. `names` are the keys in play, and it updates them.
Rules writeRegroups(std::vector<Regroup> steps, Keys& names);

} // namespace ckptscope::suggest
