// Averages of checkpoints.

#include "core/kernels/sums.h"
#include "core/tensor/arithmetic.h"
#include "core/tensor/convert.h"

#include <algorithm>
#include <functional>

namespace ckptscope {
namespace {

/// What it is summed as. A complex number is two of these.
kernels::FloatType numberTypeOf(DType dtype)
{
    return dtype == DType::F64 || dtype == DType::C128 ? kernels::FloatType::F64
           : dtype == DType::BF16                      ? kernels::FloatType::BF16
                                                       : kernels::FloatType::F32;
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
        const int64_t step = std::min(elements, isTransposed() ? slabLengthOf(*this, UINT16_MAX) : partElements);
        const int64_t numbersEach = isComplex(dtype()) ? 2 : 1;
        std::vector<double> sums(step * numbersEach);
        std::vector<std::byte> values(sums.size() * sizeof(double));
        for (int64_t first = 0; first < elements; first += step) {
            for (Box part : boxesOfRange(box.size, first, std::min(step, elements - first))) {
                std::ranges::transform(part.start, box.start, part.start.begin(), std::plus());
                const std::span own = std::span(sums).first(elementCount(part.size) * numbersEach);
                // From minus zero, so that a sum of minus zeros keeps its sign.
                std::ranges::fill(own, -0.0);
                for (size_t index = 0; index < m_weights.size(); ++index) {
                    if (m_weights[index] == 0) { // which would make NaN of a mask's infinities
                        continue;
                    }
                    const Recipe& tensor = input(index);
                    const kernels::FloatType type = numberTypeOf(tensor.dtype());
                    const bool isWidened = type == kernels::FloatType::F32 && !isComplex(tensor.dtype());
                    isWidened ? readFloats(tensor, part, reinterpret_cast<float*>(values.data()))
                              : tensor.readBox(part, values.data());
                    kernels::addWeighted(type, values.data(), m_weights[index], own);
                }
                kernels::storeDivided(own, m_divisor, numberTypeOf(dtype()), out);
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
