#pragma once

#include "core/pickle/object.h"
#include "core/tensor/recipe.h"

namespace ckptscope::megatron {

/// Joins the tensor-parallel ranks' pieces of a weight. They do not record how they were split, so this goes by the
/// name and Megatron's `args`. What it cannot know comes back unreadable.
Tensor mergeTensorParallel(const std::string& name, const std::vector<Tensor>& pieces, const pickle::Object& args);

} // namespace ckptscope::megatron
