#pragma once

#include "core/tensor/recipe.h"

#include <functional>

/// Tensors that are put together from parts of others.
namespace ckptscope {

struct Piece {
    Shape start;
    Tensor tensor;
};

/// A tensor from boxes in any order. If they leave a hole, overlap or reach outside it, it is unreadable, and
/// `whyIncomplete` is added to the reason.
Tensor assembled(DType dtype, Shape shape, std::vector<Piece> pieces, const std::string& whyIncomplete = {});
/// Throws unless the parts agree in type and in their other dimensions.
Tensor concatenated(const std::vector<Tensor>& parts, size_t dim);

/// A box of a tensor. Of an assembled one it keeps only the pieces that it touches, so it has values if they do.
Tensor boxOf(const Tensor& tensor, const Box& box);
Tensor sliced(const Tensor& tensor, size_t dim, int64_t start, int64_t length);
/// One index of the first dimension, which is dropped.
Tensor selected(const Tensor& tensor, int64_t index);

/// A tensor that `find` locates on the first read, within the first `end` bytes of `file`.
Tensor deferredTensor(DType dtype, Shape shape, SourcePtr file, int64_t end, std::function<Tensor()> find);
/// The same where its place is known to begin at `start`, so that reading it can be planned.
Tensor deferredTensor(DType dtype, Shape shape, SourcePtr file, int64_t start, int64_t end,
                      std::function<Tensor()> find);

} // namespace ckptscope
