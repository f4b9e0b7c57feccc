#pragma once

#include "core/remap/plan.h"

namespace ckptscope {

/// A Python module with `convert(src)`, which needs only torch and gives the tensors that an export takes from the
/// checkpoint. It is written from the plan, so it is for checkpoints with these keys. Throws an Error if a rule is
/// in conflict or cannot apply.
std::string pythonFunction(const Plan& plan);

} // namespace ckptscope
