#pragma once

#include "core/kernels/casts.h"

#include <cstddef>
#include <cstdint>
#include <span>

/// Single passes over plain buffers, which are not worth loading LibTorch for.
namespace ckptscope::kernels {

struct Census {
    int64_t nans = 0;
    int64_t infinities = 0;
    int64_t zeros = 0;

    int64_t nonFinite() const { return nans + infinities; }
    Census& operator+=(const Census& other);
};

Census censusOf(std::span<const float> values);
Census censusOf(std::span<const double> values);

/// In values of 16 bits or more, and otherwise 0.
int64_t countNans(FloatType type, std::span<const std::byte> values);

/// The place of the first NaN, or else of the first value of the largest magnitude. There is at least one value.
size_t placeOfExtreme(std::span<const double> values);

} // namespace ckptscope::kernels
