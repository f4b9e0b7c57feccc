#pragma once

#include "core/remap/plan.h"

namespace ckptscope {

/// The matched targets that come from another codebase, ascending; empty if the two sides are one codebase. Their
/// saved names differ by more than wrappers, PEFT's additions, known spellings, an outer scope and layer numbers, or
/// rules have rearranged their values. The plan needs no model.
std::vector<size_t> portedTargets(const Plan& plan);

/// The name that the target's source was saved under, or that folding or decoding it has given it.
const std::string& keyAfterFolds(const Plan& plan, const Target& target);

} // namespace ckptscope
