#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope {

/// A pickle with its tensors' values inside it. If it has no tensors, its numpy arrays are the weights.
Node plainPickleTree(const SourcePtr& pickle, Contents& notes);

} // namespace ckptscope
