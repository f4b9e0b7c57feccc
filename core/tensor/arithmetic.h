#pragma once

#include "core/tensor/recipe.h"

/// Recipes that compute their elements. Callers check that shapes and types fit.
namespace ckptscope {

/// fp32, or fp64 if any of the floating tensors is.
DType wideTypeOf(const std::vector<Tensor>& tensors);
/// A floating tensor as fp32 or fp64.
Tensor widened(const Tensor& tensor, DType dtype);

Tensor zeros(DType dtype, Shape shape);
/// The mean along `dim`, repeated `times` times there, in the tensor's own type.
Tensor repeatedMean(const Tensor& tensor, size_t dim, int64_t times);

/// `matrix + scale * left @ right`, summed in fp64 so that the result does not depend on how it is cut into slabs.
Tensor withProduct(const Tensor& matrix, const Tensor& left, const Tensor& right, double scale);
/// The sum of each tensor times its weight, or without weights their mean. It is summed in fp64, and is fp32 unless one
/// is fp64. They have one shape, and are all floats or all of one complex type.
Tensor weightedSum(const std::vector<Tensor>& tensors, const std::vector<double>& weights);

/// As fp32, each element times the scale of its block. `scales` has the tensor's rank, and the last blocks may be
/// short.
Tensor blockScaled(const Tensor& tensor, const Tensor& scales, Shape block);

} // namespace ckptscope
