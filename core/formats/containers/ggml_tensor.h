#pragma once

#include "core/tensor/recipe.h"

namespace ckptscope::gguf {

/// A tensor of one of ggml's numbered types. Quantized ones decode to fp32, and unknown ones are unreadable. Throws if
/// it reaches past the end of the file.
Tensor tensorOf(const SourcePtr& file, int64_t offset, uint32_t type, Shape shape);

} // namespace ckptscope::gguf
