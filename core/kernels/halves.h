#pragma once

#include <bit>
#include <cstdint>

/// The two floats of 16 bits. Narrowing rounds to the nearest, and to the even one of two, as PyTorch does.
namespace ckptscope::kernels {

struct BFloat16 {
    uint16_t bits = 0;

    BFloat16() = default;
    explicit BFloat16(float value)
    {
        const auto wide = std::bit_cast<uint32_t>(value);
        const bool isNan = (wide & 0x7FFF'FFFFU) > 0x7F80'0000U;
        bits = isNan ? 0x7FC0 : static_cast<uint16_t>((wide + 0x7FFF + (wide >> 16 & 1)) >> 16);
    }
    explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

struct Half {
    uint16_t bits = 0;

    Half() = default;
    explicit Half(float value)
    {
        const auto wide = std::bit_cast<uint32_t>(value);
        const uint32_t size = wide & 0x7FFF'FFFFU;
        constexpr uint32_t leastNormal = 0x3880'0000;
        constexpr uint32_t leastInfinite = 0x477F'F000;
        // Beside a half, a float's last bit is worth as much as a subnormal's, so the sum rounds it.
        const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5F) & 0x7FF;
        const uint32_t normal = (size - biasGap + 0xFFF + (size >> 13 & 1)) >> 13;
        bits = static_cast<uint16_t>((wide >> 16 & 0x8000) | (size > 0x7F80'0000U     ? 0x7E00
                                                              : size >= leastInfinite ? 0x7C00
                                                              : size >= leastNormal   ? normal
                                                                                      : subnormal));
    }
    explicit operator float() const
    {
        const uint32_t size = bits & 0x7FFFU;
        const uint32_t wide = size > 0x7C00    ? size << 13 | 0x7FC0'0000
                              : size == 0x7C00 ? 0x7F80'0000
                              : size >= 0x400  ? (size << 13) + biasGap
                                               : std::bit_cast<uint32_t>(static_cast<float>(size) * 0x1p-24F);
        return std::bit_cast<float>(wide | (bits & 0x8000U) << 16);
    }

private:
    static constexpr uint32_t biasGap = (127 - 15) << 23;
};

} // namespace ckptscope::kernels
