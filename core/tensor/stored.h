#pragma once

#include "core/io/byte_source.h"
#include "core/tensor/recipe.h"

namespace ckptscope {

/// Where a tensor's elements lie in a source, and how they are written there.
struct StoredView {
    DType dtype = DType::F32;
    Shape shape{};
    int64_t byteOffset = 0;
    /// In elements; empty for row-major order. They may be 0 or overlap.
    Shape strides{};
    bool bigEndian = false;
    /// PyTorch's lazy `neg` and `conj` bits.
    bool negated = false;
    bool conjugated = false;

    auto operator<=>(const StoredView&) const = default;
};

/// Throws if the view reaches outside the source.
Tensor storedTensor(SourcePtr source, StoredView view);

} // namespace ckptscope
