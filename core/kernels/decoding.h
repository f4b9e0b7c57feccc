#pragma once

#include <cstdint>
#include <span>

/// The loops that turn quantized codes into floats.
namespace ckptscope::kernels {

/// Where in its bytes each code lies.
enum class BitOrder : uint8_t {
    /// One stream of bits, from the lowest of the first byte on.
    LowFirst,
    /// Of 4 bits, with the first in the high half.
    HighFirst,
    /// Of 4 bits, with the four even ones of a word before the four odd ones.
    EvensFirst,
};

/// Writes every whole code in the bytes. Not for EvensFirst.
void unpackCodes(std::span<const uint8_t> bytes, int bits, BitOrder order, uint8_t* out);

/// The same one of each word's eight codes.
void pickNibbles(std::span<const uint32_t> words, int code, BitOrder order, uint8_t* out);

/// Every code is a place in the table.
void lookUpCodes(std::span<const uint8_t> codes, std::span<const float> table, float* out);
void pickValues(std::span<const int32_t> places, std::span<const float> values, float* out);

void widenCodes(std::span<const int8_t> codes, float* out);
void widenCodes(std::span<const uint8_t> codes, float* out);

/// Makes `(value - zero) * scale` of each, with the next scale and zero for every `block` values. The first block lacks
/// `skipped` values. `zeros` may be null.
void scaleBlocks(std::span<float> values, int64_t block, int64_t skipped, const float* scales, const float* zeros);

} // namespace ckptscope::kernels
