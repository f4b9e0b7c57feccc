#pragma once

#include "core/formats/torch/torch_tensors.h"

namespace ckptscope {

/// What torchao's Int8Tensor or Float8Tensor stands for, as an EncodedTensor. Null for any other class, and for one
/// with an attribute that is not understood. `wrapper` has its shape and type.
Tensor parseTorchAo(TorchTensors& tensors, std::string_view className, const Recipe& wrapper,
                    const pickle::Object& attributes);

} // namespace ckptscope
