#pragma once

#include "core/export/selection.h"

/// Ways in which an export can load without complaint and still be the wrong model.
namespace ckptscope {

/// Whether a checkpoint key's values reach the output.
bool isExported(const Plan& plan, size_t source);

/// Throws if the companions of a weight that loads, such as its LoRA pair or scale, are left behind with no drop rule.
void refuseStrandedFactors(const Plan& plan);

/// The same for a checkpoint that keys are filled from, where only the factors of those keys matter.
void refuseStrandedFactors(const Checkpoint& donor, const std::vector<OutputTensor>& tensors);

std::vector<std::string> valueWarnings(const Plan& plan, const ExportOptions& options, const Selection& selection);

} // namespace ckptscope
