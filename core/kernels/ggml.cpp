#include "core/kernels/ggml.h"

#include "core/io/little_endian.h"
#include "core/kernels/halves.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ckptscope::kernels {
namespace {

using Block = const uint8_t* __restrict;
using Values = float* __restrict;

float halfAt(Block bytes)
{
    return static_cast<float>(std::bit_cast<Half>(loadLittle<uint16_t>(bytes)));
}

/// Some bits of each of `Count` bytes.
template <int Count>
std::array<int, Count> bitsOf(Block bytes, int shift, int mask)
{
    std::array<int, Count> codes{};
    for (int i = 0; i < Count; ++i) {
        codes[i] = bytes[i] >> shift & mask;
    }
    return codes;
}

/// Q4_0 to Q5_1: a scale, perhaps an offset, perhaps the fifth bits, and then the first and the second 16 nibbles.
template <int Bits, bool HasOffset>
void decodeSmall(Block block, Values out)
{
    const float scale = halfAt(block);
    const float offset = HasOffset ? halfAt(block + 2) : 0;
    block += HasOffset ? 4 : 2;
    const uint32_t fifths = Bits == 5 ? loadLittle<uint32_t>(block) : 0;
    block += Bits == 5 ? 4 : 0;
    for (int half = 0; half < 2; ++half) {
        const auto low = bitsOf<16>(block, 4 * half, 15);
        for (int i = 0; i < 16; ++i) {
            const int code = low[i] | static_cast<int>(fifths >> (16 * half + i) & 1) << 4;
            *out++ = HasOffset ? scale * static_cast<float>(code) + offset
                               : scale * static_cast<float>(code - (1 << (Bits - 1)));
        }
    }
}

void decodeEightBits(Block block, Values out)
{
    const float scale = halfAt(block);
    for (int i = 0; i < 32; ++i) {
        out[i] = scale * static_cast<float>(static_cast<int8_t>(block[2 + i]));
    }
}

/// Of the 16 groups of a K block: each half has 32 bytes, whose four pairs of bits make two groups each.
std::array<int, 16> twoBitsOfGroup(Block codes, ptrdiff_t group)
{
    return bitsOf<16>(codes + group / 8 * 32 + group % 2 * 16, static_cast<int>(group / 2 % 4 * 2), 3);
}

void decodeQ2K(Block block, Values out)
{
    for (int group = 0; group < 16; ++group) {
        const float scale = halfAt(block + 80) * static_cast<float>(block[group] & 15);
        const float least = halfAt(block + 82) * static_cast<float>(block[group] >> 4);
        for (const int code : twoBitsOfGroup(block + 16, group)) {
            *out++ = scale * static_cast<float>(code) - least;
        }
    }
}

void decodeQ3K(Block block, Values out)
{
    for (ptrdiff_t group = 0; group < 16; ++group) {
        const int sixBits =
            (block[96 + group % 8] >> (group / 8 * 4) & 15) | (block[104 + group % 4] >> (group / 4 * 2) & 3) << 4;
        const float scale = halfAt(block + 108) * static_cast<float>(sixBits - 32);
        const auto low = twoBitsOfGroup(block + 32, group);
        const auto high = bitsOf<16>(block + group % 2 * 16, static_cast<int>(group / 2), 1);
        for (int i = 0; i < 16; ++i) {
            *out++ = scale * static_cast<float>((low[i] | high[i] << 2) - 4);
        }
    }
}

/// Q4_K and Q5_K: eight groups, whose scales and minima take six bits each of twelve bytes.
template <int Bits>
void decodeWithMinima(Block block, Values out)
{
    const float ofScales = halfAt(block);
    const float ofMinima = halfAt(block + 2);
    const uint8_t* packed = block + 4;
    const uint8_t* nibbles = block + (Bits == 5 ? 48 : 16);
    for (ptrdiff_t group = 0; group < 8; ++group) {
        const int scaleCode = group < 4 ? packed[group] & 63 : (packed[group + 4] & 15) | packed[group - 4] >> 6 << 4;
        const int leastCode = group < 4 ? packed[group + 4] & 63 : packed[group + 4] >> 4 | packed[group] >> 6 << 4;
        const float scale = ofScales * static_cast<float>(scaleCode);
        const float least = ofMinima * static_cast<float>(leastCode);
        const auto low = bitsOf<32>(nibbles + group / 2 * 32, static_cast<int>(group % 2 * 4), 15);
        const auto high = bitsOf<32>(block + 16, static_cast<int>(group), Bits == 5 ? 1 : 0);
        for (int i = 0; i < 32; ++i) {
            *out++ = scale * static_cast<float>(low[i] | high[i] << 4) - least;
        }
    }
}

void decodeQ6K(Block block, Values out)
{
    for (ptrdiff_t group = 0; group < 16; ++group) {
        const float scale = halfAt(block + 208) * static_cast<float>(static_cast<int8_t>(block[192 + group]));
        const auto low = bitsOf<16>(block + group / 8 * 64 + group % 4 * 16, static_cast<int>(group / 4 % 2 * 4), 15);
        const auto high = twoBitsOfGroup(block + 128, group);
        for (int i = 0; i < 16; ++i) {
            *out++ = scale * static_cast<float>((low[i] | high[i] << 4) - 32);
        }
    }
}

void decodeMxfp4(Block block, Values out)
{
    // Twice the values of E2M1, so that the largest exponent is still finite. It has no minus zero.
    constexpr std::array<float, 16> doubled{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    const float scale = std::ldexp(1.0F, block[0] - 128);
    for (int half = 0; half < 2; ++half) {
        for (const int code : bitsOf<16>(block + 1, 4 * half, 15)) {
            *out++ = scale * doubled[code];
        }
    }
}

template <int64_t Count, int64_t Bytes, auto Decode>
constexpr GgmlBlock blockType(std::string_view name)
{
    return {name, Count, Bytes, [](std::span<const uint8_t> blocks, float* out) {
                for (size_t first = 0; first < blocks.size(); first += Bytes, out += Count) {
                    Decode(&blocks[first], out);
                }
            }};
}

constexpr std::array ggmlBlocks{
    blockType<32, 18, decodeSmall<4, false>>("Q4_0"), blockType<32, 20, decodeSmall<4, true>>("Q4_1"),
    blockType<32, 22, decodeSmall<5, false>>("Q5_0"), blockType<32, 24, decodeSmall<5, true>>("Q5_1"),
    blockType<32, 34, decodeEightBits>("Q8_0"),       blockType<256, 84, decodeQ2K>("Q2_K"),
    blockType<256, 110, decodeQ3K>("Q3_K"),           blockType<256, 144, decodeWithMinima<4>>("Q4_K"),
    blockType<256, 176, decodeWithMinima<5>>("Q5_K"), blockType<256, 210, decodeQ6K>("Q6_K"),
    blockType<32, 17, decodeMxfp4>("MXFP4"),
};

} // namespace

const GgmlBlock* ggmlBlockNamed(std::string_view name)
{
    const auto* found = std::ranges::find(ggmlBlocks, name, &GgmlBlock::name);
    return found == ggmlBlocks.end() ? nullptr : found;
}

} // namespace ckptscope::kernels
