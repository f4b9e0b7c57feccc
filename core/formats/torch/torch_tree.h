#pragma once

#include "core/formats/torch/torch_file.h"

namespace ckptscope {

/// Unfolds an object of a file's pickle into a tree. What is shared appears under each of its names, as in a
/// state dict; a cycle ends in a leaf that says so.
Node treeOf(TorchFile& file, const pickle::Object& object);

} // namespace ckptscope
