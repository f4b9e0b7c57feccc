#pragma once

#include "core/remap/plan.h"

/// What the product goes on to do with a file once it is open, on samples small enough to repeat a million times.
namespace ckptscope::fuzz {

/// The first and last values of each weight that could be read, by its key. There are none for a checkpoint that
/// owns up to a damaged file.
using Samples = std::map<std::string, std::string>;

Samples exercise(const CheckpointPtr& checkpoint);
Samples exercise(const Plan& plan);

} // namespace ckptscope::fuzz
