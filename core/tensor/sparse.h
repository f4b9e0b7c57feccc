#pragma once

#include "core/tensor/recipe.h"

namespace ckptscope {

// PyTorch's sparse layouts, read as dense tensors.

/// `indices` is [sparse dims, entries] and `values` is [entries, dense dims...]. Repeated indices add up.
Tensor densifiedCoo(const Tensor& indices, const Tensor& values, Shape shape);

struct CompressedLayout {
    bool byColumn = false; ///< CSC and BSC
    bool blocked = false;  ///< BSR and BSC
};

Tensor densifiedCompressed(CompressedLayout layout, const Tensor& compressed, const Tensor& plain, const Tensor& values,
                           Shape shape);

} // namespace ckptscope
