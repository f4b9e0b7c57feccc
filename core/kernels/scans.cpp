#include "core/kernels/scans.h"

#include <algorithm>
#include <bit>
#include <cmath>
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
    return census<int32_t>(values);
}

Census censusOf(std::span<const double> values)
{
    return census<int64_t>(values);
}

size_t placeOfExtreme(std::span<const double> values)
{
    // Without its sign, a NaN's bits are above those of any number.
    const auto magnitude = [](double value) { return std::bit_cast<uint64_t>(std::abs(value)); };
    return std::ranges::max_element(values, {}, magnitude) - values.begin();
}

} // namespace ckptscope::kernels
