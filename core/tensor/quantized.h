#pragma once

#include "core/tensor/recipe.h"

namespace ckptscope {

// PyTorch's affine quantization, read as fp32.

Tensor dequantizedPerTensor(const Tensor& codes, double scale, int64_t zero);
Tensor dequantizedPerChannel(const Tensor& codes, const Tensor& scales, const Tensor& zeros, int64_t axis);

/// Codes of 2 or 4 bits as u8, from flat bytes that hold the first code in their lowest bits.
Tensor unpackedCodes(const Tensor& bytes, int bits, Shape shape);

} // namespace ckptscope
