// Averages of checkpoints.

#include "core/io/little_endian.h"
#include "core/tensor/arithmetic.h"
#include "core/tensor/convert.h"

#include <algorithm>
#include <cstring>
#include <functional>

namespace ckptscope {
namespace {

template <typename Float>
void addWeighted(const std::byte* __restrict in, double weight, double* __restrict sums, int64_t count)
{
    for (int64_t i = 0; i < count; ++i) {
        sums[i] += weight * loadAt<Float>(in, i);
    }
}

template <typename Float>
void storeDivided(const double* __restrict sums, double divisor, std::byte* __restrict out, int64_t count)
{
    for (int64_t i = 0; i < count; ++i) {
        const auto value = static_cast<Float>(sums[i] / divisor);
        std::memcpy(out + i * sizeof value, &value, sizeof value);
    }
}

bool holdsDoubles(DType dtype)
{
    return dtype == DType::F64 || dtype == DType::C128;
}

class WeightedSum : public Recipe {
public:
    WeightedSum(const std::vector<Tensor>& tensors, std::vector<double> weights, double divisor)
        : Recipe(isComplex(tensors[0]->dtype()) ? tensors[0]->dtype() : wideTypeOf(tensors), tensors[0]->shape(),
                 tensors),
          m_weights(std::move(weights)),
          m_divisor(divisor)
    {
        const DType first = tensors[0]->nominalDType();
        setNominalDType(std::ranges::count(tensors, first, &Recipe::nominalDType) == std::ssize(tensors) ? first
                                                                                                         : dtype());
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        // The sums of so many stay in the cache while the tensors pass.
        constexpr int64_t partElements = int64_t{1} << 15;
        const int64_t elements = elementCount(box.size);
        const int64_t step = std::min(elements, isTransposed() ? slabLengthOf(*this, 8) : partElements);
        const int64_t numbersEach = isComplex(dtype()) ? 2 : 1;
        std::vector<double> sums(step * numbersEach);
        std::vector<std::byte> values(sums.size() * sizeof(double));
        for (int64_t first = 0; first < elements; first += step) {
            for (Box part : boxesOfRange(box.size, first, std::min(step, elements - first))) {
                std::ranges::transform(part.start, box.start, part.start.begin(), std::plus());
                const int64_t count = elementCount(part.size) * numbersEach;
                // From minus zero, so that a sum of minus zeros keeps its sign.
                std::fill_n(sums.begin(), count, -0.0);
                for (size_t index = 0; index < m_weights.size(); ++index) {
                    const Recipe& tensor = input(index);
                    const bool isNarrow = sizeOf(tensor.dtype()) < 4;
                    isNarrow ? readFloats(tensor, part, reinterpret_cast<float*>(values.data()))
                             : tensor.readBox(part, values.data());
                    (holdsDoubles(tensor.dtype()) ? addWeighted<double> : addWeighted<float>)(values.data(),
                                                                                              m_weights[index],
                                                                                              sums.data(), count);
                }
                (holdsDoubles(dtype()) ? storeDivided<double> : storeDivided<float>)(sums.data(), m_divisor, out,
                                                                                     count);
                out += elementCount(part.size) * sizeOf(dtype());
            }
        }
    }

private:
    std::vector<double> m_weights;
    double m_divisor;
};

} // namespace

Tensor weightedSum(const std::vector<Tensor>& tensors, const std::vector<double>& weights)
{
    return weights.empty()
               ? std::make_shared<WeightedSum>(tensors, std::vector<double>(tensors.size(), 1), tensors.size())
               : std::make_shared<WeightedSum>(tensors, weights, 1);
}

} // namespace ckptscope
