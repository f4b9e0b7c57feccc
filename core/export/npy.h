#pragma once

#include "core/tensor/recipe.h"
#include "core/values/slabs.h"

#include <filesystem>

namespace ckptscope {

/// What a tensor becomes in a .npy file: NumPy lacks bf16 and float8, which are widened to fp32 exactly.
DType npyTypeOf(const Tensor& tensor);

/// Streams one tensor to a .npy file, which replaces `target` whole or not at all. Refuses any of the `inputs`.
void saveNpy(const Tensor& tensor, const std::filesystem::path& target,
             const std::vector<std::filesystem::path>& inputs, const Work& work = {});

} // namespace ckptscope
