#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope {

/// What a Lightning checkpoint holds beside its state dict, taken from `source` as plain data: the epoch, the step
/// and the hyperparameters. Whatever is not plain is left out, and named in a warning.
std::vector<Node> lightningEntries(const Checkpoint& source, std::vector<std::string>& warnings);

} // namespace ckptscope
