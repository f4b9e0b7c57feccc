#pragma once

#include "core/tensor/recipe.h"
#include "core/tensor/strided_copy.h"

namespace ckptscope {

/// Whether a copy along these axes leaves every element at its offset.
bool movesNothing(const std::vector<CopyAxis>& axes);

/// Reads a box, and spreads it over `out` as the axes say. It goes there directly if they move nothing.
void readInto(const Recipe& tensor, const Box& box, std::vector<CopyAxis> axes, std::byte* out);

} // namespace ckptscope
