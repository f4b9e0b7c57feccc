#pragma once

#include "core/tensor/recipe.h"

namespace ckptscope {

/// The same elements in the same order.
Tensor reshaped(Tensor tensor, Shape shape);
/// Dimension n of the result is dimension `order[n]` of the tensor. `order` is a permutation of its dimensions.
Tensor permuted(const Tensor& tensor, const Shape& order);

} // namespace ckptscope
