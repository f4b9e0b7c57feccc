#pragma once

#include "core/remap/plan.h"

namespace ckptscope {

/// Throws an Error unless FunASR's `load_pretrained_model` would find the tensors that the plan loads, under the same
/// keys. No string steers that, and where it finds none it only prints a warning.
void requireFunAsrFindsSources(const Plan& plan);

} // namespace ckptscope
