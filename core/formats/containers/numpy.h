#pragma once

#include "core/tensor/stored.h"

#include <optional>

/// What numpy's own files and its pickles have in common.
namespace ckptscope::numpy {

/// Of a code such as "f4".
std::optional<DType> dtypeOf(const std::string& code);
Shape stridesByColumns(const Shape& shape);
/// For a code that dtypeOf does not know. bfloat16 is saved as two nameless bytes, and objects as a pickle.
Tensor unreadableArray(const std::string& code, const Shape& shape);

} // namespace ckptscope::numpy
