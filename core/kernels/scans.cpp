#include "core/kernels/scans.h"

#include "core/kernels/vectorised.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace ckptscope::kernels {
namespace {

/// By bits, and with counters as wide as the values, so that the loop vectorises.
template <typename Bits, typename Float>
Census census(std::span<const Float> values)
{
    constexpr auto infinity = std::bit_cast<Bits>(std::numeric_limits<Float>::infinity());
    constexpr size_t mostAtOnce = size_t{1} << 30;
    Census total;
    for (size_t first = 0; first < values.size(); first += mostAtOnce) {
        Bits nans = 0;
        Bits infinities = 0;
        Bits zeros = 0;
        for (const Float value : values.subspan(first, std::min(mostAtOnce, values.size() - first))) {
            const Bits magnitude = std::bit_cast<Bits>(value) & std::numeric_limits<Bits>::max();
            nans += magnitude > infinity ? 1 : 0;
            infinities += magnitude == infinity ? 1 : 0;
            zeros += magnitude == 0 ? 1 : 0;
        }
        total += {nans, infinities, zeros};
    }
    return total;
}

/// Whatever lies above infinity, once the sign is taken off.
template <typename Bits>
int64_t countAbove(std::span<const std::byte> bytes, Bits infinity)
{
    constexpr size_t block = 256; // of a fixed length, so that it is vectorised
    const auto isNaN = [&](size_t index) {
        Bits bits = 0;
        std::memcpy(&bits, bytes.data() + index * sizeof bits, sizeof bits);
        return (bits & std::numeric_limits<Bits>::max()) > infinity;
    };
    const size_t count = bytes.size() / sizeof(Bits);
    int64_t found = 0;
    size_t first = 0;
    for (; first + block <= count; first += block) {
        Bits inBlock = 0;
        for (size_t index = 0; index < block; ++index) {
            inBlock += isNaN(first + index) ? 1 : 0;
        }
        found += inBlock;
    }
    for (; first < count; ++first) {
        found += isNaN(first) ? 1 : 0;
    }
    return found;
}

} // namespace

Census& Census::operator+=(const Census& other)
{
    nans += other.nans;
    infinities += other.infinities;
    zeros += other.zeros;
    return *this;
}

Census censusOf(std::span<const float> values)
{
    return vectorised<census<int32_t, float>>(values);
}

Census censusOf(std::span<const double> values)
{
    return census<int64_t>(values);
}

int64_t countNans(FloatType type, std::span<const std::byte> values)
{
    switch (type) {
    case FloatType::F64: return countAbove<int64_t>(values, int64_t{0x7FF} << 52);
    case FloatType::F32: return vectorised<countAbove<int32_t>>(values, 0x7F800000);
    case FloatType::BF16: return vectorised<countAbove<int16_t>>(values, int16_t{0x7F80});
    case FloatType::F16: return vectorised<countAbove<int16_t>>(values, int16_t{0x7C00});
    default: return 0;
    }
}

size_t placeOfExtreme(std::span<const double> values)
{
    // Without its sign, a NaN's bits are above those of any number.
    const auto magnitude = [](double value) { return std::bit_cast<uint64_t>(std::abs(value)); };
    return std::ranges::max_element(values, {}, magnitude) - values.begin();
}

} // namespace ckptscope::kernels
