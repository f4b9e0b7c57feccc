#pragma once

#include "core/kernels/casts.h"

#include <span>

namespace ckptscope::kernels {

/// Adds each value times the weight to its sum. The values are fp64, fp32 or bf16.
void addWeighted(FloatType type, const std::byte* values, double weight, std::span<double> sums);
/// Writes each sum over the divisor, as fp64 or fp32.
void storeDivided(std::span<const double> sums, double divisor, FloatType type, std::byte* out);

} // namespace ckptscope::kernels
