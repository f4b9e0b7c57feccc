#pragma once

#include "core/tensor/recipe.h"

namespace ckptscope {

/// The same elements in the same order.
Tensor reshaped(Tensor tensor, Shape shape);

} // namespace ckptscope
