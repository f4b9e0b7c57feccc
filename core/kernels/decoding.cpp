#include "core/kernels/decoding.h"

#include "core/kernels/vectorised.h"

#include <algorithm>
#include <array>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace ckptscope::kernels {
namespace {

void unpackNibbles(std::span<const uint8_t> bytes, int firstShift, uint8_t* __restrict out)
{
    for (size_t i = 0; i < bytes.size(); ++i) {
        out[2 * i] = bytes[i] >> firstShift & 15;
        out[2 * i + 1] = bytes[i] >> (4 - firstShift) & 15;
    }
}

/// Eight codes fill as many bytes as each has bits.
void unpackStream(std::span<const uint8_t> bytes, size_t bits, uint8_t* __restrict out)
{
    for (size_t first = 0; first < bytes.size(); first += bits) {
        const size_t length = std::min(bits, bytes.size() - first);
        uint64_t word = 0;
        for (size_t i = 0; i < length; ++i) {
            word |= uint64_t{bytes[first + i]} << (8 * i);
        }
        for (size_t used = bits; used <= 8 * length; used += bits, word >>= bits) {
            *out++ = word & ((1U << bits) - 1);
        }
    }
}

void scaleEach(std::span<float> values, int64_t block, int64_t skipped, const float* scales, const float* zeros)
{
    const int64_t count = std::ssize(values);
    if (block == 1) {
        for (int64_t i = 0; i < count; ++i) {
            values[i] = (values[i] - (zeros ? zeros[i] : 0)) * scales[i];
        }
        return;
    }
    for (int64_t index = 0, i = 0; i < count; ++index) {
        const float scale = scales[index];
        const float zero = zeros ? zeros[index] : 0;
        for (const int64_t end = std::min((index + 1) * block - skipped, count); i < end; ++i) {
            values[i] = (values[i] - zero) * scale;
        }
    }
}

void pickNibble(std::span<const uint32_t> words, int place, uint8_t* __restrict out)
{
    for (size_t i = 0; i < words.size(); ++i) {
        out[i] = words[i] >> (4 * place) & 15;
    }
}

template <typename Code>
void widenEach(std::span<const Code> codes, float* __restrict out)
{
    std::ranges::copy(codes, out);
}

// Compilers do not vectorise a look-up. These do whole vectors, and return how many values that was.
#ifdef __x86_64__
[[gnu::target("avx2")]] size_t lookUpVectors(std::span<const uint8_t> codes, const float* sixteen, float* out)
{
    const __m256 low = _mm256_loadu_ps(sixteen);
    const __m256 high = _mm256_loadu_ps(sixteen + 8);
    size_t i = 0;
    for (; i + 8 <= codes.size(); i += 8) {
        const __m256i places = _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(&codes[i])));
        _mm256_storeu_ps(out + i,
                         _mm256_blendv_ps(_mm256_permutevar8x32_ps(low, places), _mm256_permutevar8x32_ps(high, places),
                                          _mm256_castsi256_ps(_mm256_slli_epi32(places, 28))));
    }
    return i;
}

/// 32 values at a time, which for a few hundred is quicker than a gather.
[[gnu::target("avx512f")]] size_t pickVectors(std::span<const int32_t> places, std::span<const float> values,
                                              float* out)
{
    std::array<float, 256> table{};
    std::ranges::copy(values, table.begin());
    size_t i = 0;
    for (; i + 16 <= places.size(); i += 16) {
        const __m512i wanted = _mm512_loadu_si512(&places[i]);
        __m512 picked = _mm512_setzero_ps();
        for (int first = 0; first < std::ssize(values); first += 32) {
            const __m512 some =
                _mm512_permutex2var_ps(_mm512_loadu_ps(&table[first]), wanted, _mm512_loadu_ps(&table[first + 16]));
            picked = _mm512_mask_mov_ps(picked, _mm512_cmpge_epi32_mask(wanted, _mm512_set1_epi32(first)), some);
        }
        _mm512_storeu_ps(out + i, picked);
    }
    return i;
}
#endif

} // namespace

void unpackCodes(std::span<const uint8_t> bytes, int bits, BitOrder order, uint8_t* out)
{
    if (bits == 8) {
        std::ranges::copy(bytes, out);
    } else if (bits != 4) {
        unpackStream(bytes, bits, out);
    } else {
        vectorised<unpackNibbles>(bytes, order == BitOrder::HighFirst ? 4 : 0, out);
    }
}

void pickNibbles(std::span<const uint32_t> words, int code, BitOrder order, uint8_t* __restrict out)
{
    const int place = order == BitOrder::LowFirst    ? code
                      : order == BitOrder::HighFirst ? code ^ 1
                                                     : code / 2 + code % 2 * 4;
    vectorised<pickNibble>(words, place, out);
}

void lookUpCodes(std::span<const uint8_t> codes, std::span<const float> table, float* __restrict out)
{
    size_t done = 0;
#ifdef __x86_64__
    done = table.size() == 16 && __builtin_cpu_supports("avx2") ? lookUpVectors(codes, table.data(), out) : 0;
#endif
    for (size_t i = done; i < codes.size(); ++i) {
        out[i] = table[codes[i]];
    }
}

void pickValues(std::span<const int32_t> places, std::span<const float> values, float* __restrict out)
{
    size_t done = 0;
#ifdef __x86_64__
    done = values.size() <= 256 && __builtin_cpu_supports("avx512f") ? pickVectors(places, values, out) : 0;
#endif
    for (size_t i = done; i < places.size(); ++i) {
        out[i] = values[places[i]];
    }
}

void widenCodes(std::span<const int8_t> codes, float* __restrict out)
{
    vectorised<widenEach<int8_t>>(codes, out);
}

void widenCodes(std::span<const uint8_t> codes, float* __restrict out)
{
    vectorised<widenEach<uint8_t>>(codes, out);
}

void scaleBlocks(std::span<float> values, int64_t block, int64_t skipped, const float* scales, const float* zeros)
{
    vectorised<scaleEach>(values, block, skipped, scales, zeros);
}

} // namespace ckptscope::kernels
