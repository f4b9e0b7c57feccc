#include "core/kernels/sums.h"

#include "core/io/little_endian.h"
#include "core/kernels/vectorised.h"

#include <bit>
#include <cstdint>
#include <cstring>

namespace ckptscope::kernels {
namespace {

template <typename Load>
void addEach(Load load, double weight, double* __restrict sums, size_t count)
{
    for (size_t i = 0; i < count; ++i) {
        sums[i] += weight * load(i);
    }
}

void addOfType(FloatType type, const std::byte* in, double weight, std::span<double> sums)
{
    if (type == FloatType::BF16) {
        addEach([in](size_t i) { return std::bit_cast<float>(uint32_t{loadAt<uint16_t>(in, i)} << 16); }, weight,
                sums.data(), sums.size());
    } else if (type == FloatType::F32) {
        addEach([in](size_t i) { return loadAt<float>(in, i); }, weight, sums.data(), sums.size());
    } else {
        addEach([in](size_t i) { return loadAt<double>(in, i); }, weight, sums.data(), sums.size());
    }
}

template <typename Float>
void storeEach(std::span<const double> sums, double divisor, std::byte* __restrict out)
{
    for (size_t i = 0; i < sums.size(); ++i) {
        const auto value = static_cast<Float>(sums[i] / divisor);
        std::memcpy(out + i * sizeof value, &value, sizeof value);
    }
}

} // namespace

void addWeighted(FloatType type, const std::byte* values, double weight, std::span<double> sums)
{
    vectorised<addOfType>(type, values, weight, sums);
}

void storeDivided(std::span<const double> sums, double divisor, FloatType type, std::byte* out)
{
    type == FloatType::F32 ? vectorised<storeEach<float>>(sums, divisor, out) : storeEach<double>(sums, divisor, out);
}

} // namespace ckptscope::kernels
