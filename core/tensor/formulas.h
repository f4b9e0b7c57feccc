#pragma once

#include "core/tensor/recipe.h"

/// Recipes whose elements follow from a formula. They work in fp64, and read only what a box needs.
namespace ckptscope {

/// Takes one element of each input.
using Formula = std::function<double(const double* values)>;

/// Has the shape of the first input, and is fp32 unless that is fp64. The others have its rank, and repeat along each
/// dimension in which their size is 1. Throws an Error unless all are floats of 16 bits or more.
Tensor computed(const std::vector<Tensor>& inputs, Formula formula);

/// The norm over all dimensions but `dim`, or over all. It keeps the rank, and the type is as for computed.
Tensor normsOf(const Tensor& tensor, std::optional<size_t> dim);

/// `u @ matrix @ v`, with sizes of 1 in `rank` dimensions. Of several matrices it takes the one to which u and v
/// belong, and a read throws an Error if their values do not show which that is.
Tensor singularValue(const std::vector<Tensor>& matrices, const Tensor& u, const Tensor& v, size_t rank);

/// One row of a result, as a weighted sum of consecutive rows.
struct Blend {
    int64_t first = 0;
    std::vector<double> weights{};
};
/// Dimension `dim` gets one row for each blend.
Tensor blended(const Tensor& tensor, size_t dim, std::vector<Blend> blends);

/// Each element follows from its row and column in the last two dimensions. The type passes canGenerate.
Tensor generated(DType dtype, Shape shape, std::function<double(int64_t row, int64_t column)> element);
bool canGenerate(DType dtype);

} // namespace ckptscope
