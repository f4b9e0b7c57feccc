#include "core/kernels/casts.h"

#include "core/io/little_endian.h"
#include "core/kernels/halves.h"
#include "core/kernels/vectorised.h"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace ckptscope::kernels {
namespace {

template <typename From, typename To>
void castEach(const std::byte* __restrict in, std::byte* __restrict out, size_t first, size_t count)
{
    for (size_t i = first; i < count; ++i) {
        const auto value = static_cast<To>(loadAt<From>(in, i));
        std::memcpy(out + i * sizeof value, &value, sizeof value);
    }
}

// Compilers do not vectorise Half's portable code, which is ten times slower than the F16C instructions.
// These convert whole vectors, and return how many elements that was.
#ifdef __x86_64__
constexpr size_t lanes = 8;

bool hasHalfVectors()
{
    return __builtin_cpu_supports("avx") && __builtin_cpu_supports("f16c");
}

__attribute__((target("avx,f16c"))) size_t widenHalfVectors(const std::byte* in, std::byte* out, size_t count)
{
    size_t i = 0;
    for (; i + lanes <= count; i += lanes) {
        const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(in + 2 * i));
        _mm256_storeu_ps(reinterpret_cast<float*>(out + 4 * i), _mm256_cvtph_ps(halves));
    }
    return i;
}

__attribute__((target("avx,f16c"))) size_t narrowHalfVectors(const std::byte* in, std::byte* out, size_t count)
{
    size_t i = 0;
    for (; i + lanes <= count; i += lanes) {
        const __m256 floats = _mm256_loadu_ps(reinterpret_cast<const float*>(in + 4 * i));
        _mm_storeu_si128(reinterpret_cast<__m128i*>(out + 2 * i), _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
    }
    return i;
}
#else
bool hasHalfVectors()
{
    return false;
}
size_t widenHalfVectors(const std::byte* in, std::byte* out, size_t count)
{
    castEach<Half, float>(in, out, 0, count);
    return count;
}
size_t narrowHalfVectors(const std::byte* in, std::byte* out, size_t count)
{
    castEach<float, Half>(in, out, 0, count);
    return count;
}
#endif

/// Worked out here because LibTorch 1.13, which Debian 12 has, knows no float8.
float decodeFloat8(FloatType type, int code)
{
    if (type == FloatType::E8M0) {
        return code == 0xFF ? NAN : std::ldexp(1.0F, code - 127);
    }
    const bool noNegativeZero = type == FloatType::E4M3Fnuz || type == FloatType::E5M2Fnuz;
    const int mantissaBits = type == FloatType::E4M3 || type == FloatType::E4M3Fnuz ? 3 : 2;
    const int bias = (mantissaBits == 3 ? 7 : 15) + (noNegativeZero ? 1 : 0);
    const int exponent = (code & 0x7F) >> mantissaBits;
    const int mantissa = code & ((1 << mantissaBits) - 1);
    const float sign = (code & 0x80) != 0 ? -1.0F : 1.0F;

    if ((noNegativeZero && code == 0x80) || (type == FloatType::E4M3 && (code & 0x7F) == 0x7F)) {
        return NAN;
    }
    if (type == FloatType::E5M2 && exponent == 31) {
        return mantissa == 0 ? sign * INFINITY : NAN;
    }
    const int significand = exponent == 0 ? mantissa : mantissa + (1 << mantissaBits);
    return sign * std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - bias - mantissaBits);
}

template <FloatType Type>
void widenFloat8(const std::byte* in, std::byte* out, size_t count)
{
    static const auto table = [] {
        std::array<float, 256> values{};
        for (int code = 0; code < 256; ++code) {
            values[code] = decodeFloat8(Type, code);
        }
        return values;
    }();
    for (size_t i = 0; i < count; ++i) {
        std::memcpy(out + i * sizeof(float), &table[static_cast<uint8_t>(in[i])], sizeof(float));
    }
}

template <typename Bits>
size_t countMagnitude(const std::byte* in, size_t count, Bits magnitude)
{
    constexpr Bits withoutSign = std::numeric_limits<Bits>::max() >> 1;
    size_t found = 0;
    for (size_t i = 0; i < count; ++i) {
        found += static_cast<Bits>(loadAt<Bits>(in, i) & withoutSign) == magnitude ? 1 : 0;
    }
    return found;
}

} // namespace

void toFloat32(FloatType from, const std::byte* in, std::byte* out, size_t count)
{
    switch (from) {
    case FloatType::F64: return castEach<double, float>(in, out, 0, count);
    case FloatType::F32: return castEach<float, float>(in, out, 0, count);
    case FloatType::F16:
        return castEach<Half, float>(in, out, hasHalfVectors() ? widenHalfVectors(in, out, count) : 0, count);
    case FloatType::BF16: return vectorised<castEach<BFloat16, float>>(in, out, 0U, count);
    case FloatType::E4M3: return widenFloat8<FloatType::E4M3>(in, out, count);
    case FloatType::E5M2: return widenFloat8<FloatType::E5M2>(in, out, count);
    case FloatType::E4M3Fnuz: return widenFloat8<FloatType::E4M3Fnuz>(in, out, count);
    case FloatType::E5M2Fnuz: return widenFloat8<FloatType::E5M2Fnuz>(in, out, count);
    case FloatType::E8M0: return widenFloat8<FloatType::E8M0>(in, out, count);
    }
}

void fromFloat32(FloatType to, const std::byte* in, std::byte* out, size_t count)
{
    switch (to) {
    case FloatType::F64: return castEach<float, double>(in, out, 0, count);
    case FloatType::F32: return castEach<float, float>(in, out, 0, count);
    case FloatType::F16:
        return castEach<float, Half>(in, out, hasHalfVectors() ? narrowHalfVectors(in, out, count) : 0, count);
    case FloatType::BF16: return vectorised<castEach<float, BFloat16>>(in, out, 0U, count);
    default: throw std::invalid_argument("there is no cast to float8");
    }
}

size_t countInfinities(FloatType type, const std::byte* in, size_t count)
{
    switch (type) {
    case FloatType::F64: return countMagnitude<uint64_t>(in, count, 0x7FF0'0000'0000'0000);
    case FloatType::F32: return countMagnitude<uint32_t>(in, count, 0x7F80'0000);
    case FloatType::F16: return countMagnitude<uint16_t>(in, count, 0x7C00);
    case FloatType::BF16: return countMagnitude<uint16_t>(in, count, 0x7F80);
    case FloatType::E5M2: return countMagnitude<uint8_t>(in, count, 0x7C);
    default: return 0;
    }
}

} // namespace ckptscope::kernels
