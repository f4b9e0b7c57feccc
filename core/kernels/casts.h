#pragma once

#include <cstddef>
#include <cstdint>

/// Conversions between floating types, with PyTorch's results. Buffers need no alignment.
namespace ckptscope::kernels {

enum class FloatType { F64, F32, F16, BF16, E4M3, E5M2, E4M3Fnuz, E5M2Fnuz, E8M0 };

void toFloat32(FloatType from, const std::byte* in, std::byte* out, size_t count);
/// Rounds to nearest, ties to even. There is no cast to the 8-bit types, which need a scale.
void fromFloat32(FloatType to, const std::byte* in, std::byte* out, size_t count);
size_t countInfinities(FloatType type, const std::byte* in, size_t count);

} // namespace ckptscope::kernels
