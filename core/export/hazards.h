#pragma once

#include "core/export/selection.h"

/// Ways in which an export can load without complaint and still be the wrong model.
namespace ckptscope {

/// Whether a checkpoint key's values reach the output.
bool isExported(const Plan& plan, size_t source);

/// Throws if LoRA pairs or float8 scales, which belong to other weights, are left behind with no drop rule.
void refuseStrandedFactors(const Plan& plan);

std::vector<std::string> valueWarnings(const Plan& plan, const std::vector<OutputTensor>& tensors);

} // namespace ckptscope
