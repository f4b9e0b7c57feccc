#include "core/tensor/arithmetic.h"

#include "core/io/lazy.h"
#include "core/tensor/convert.h"
#include "core/tensor/stored.h"

#include <algorithm>

namespace ckptscope {
namespace {

Shape resized(Shape shape, size_t dim, int64_t size)
{
    shape[dim] = size;
    return shape;
}

class Widened : public Recipe {
public:
    Widened(const Tensor& tensor, DType dtype) : Recipe(dtype, tensor->shape(), {tensor}) {}

    void readBox(const Box& box, std::byte* out) const override
    {
        storeDoubles(readDoubles(input(), box), dtype(), out);
    }
};

class Zeros : public Recipe {
public:
    Zeros(DType dtype, Shape shape) : Recipe(dtype, std::move(shape)) {}

    void readBox(const Box& box, std::byte* out) const override
    {
        std::fill_n(out, elementCount(box.size) * sizeOf(dtype()), std::byte{0});
    }
};

class RepeatedMean : public Recipe {
public:
    RepeatedMean(const Tensor& tensor, size_t dim, int64_t times)
        : Recipe(tensor->dtype(), resized(tensor->shape(), dim, times), {tensor}),
          m_mean([this, dim] { return compute(dim); })
    {
    }

    void readBox(const Box& box, std::byte* out) const override { m_mean.get()->readBox(box, out); }
    void trace(Provenance& /*provenance*/) const override {} // the rows beside it come from the same places

private:
    Tensor compute(size_t dim) const
    {
        constexpr int64_t slabElements = int64_t{1} << 18;
        const Recipe& tensor = input();
        const int64_t rows = tensor.shape()[dim];
        const int64_t inner = contiguousStrides(tensor.shape())[dim];
        std::vector<double> sums(tensor.count() / rows);
        for (int64_t at = 0; at < tensor.count();) {
            for (const Box& box : boxesOfRange(tensor.shape(), at, std::min(slabElements, tensor.count() - at))) {
                for (const double value : readDoubles(tensor, box)) {
                    sums[at / inner / rows * inner + at % inner] += value;
                    ++at;
                }
            }
        }
        for (double& sum : sums) {
            sum /= static_cast<double>(rows);
        }
        std::string bytes(sums.size() * sizeOf(dtype()), '\0');
        storeDoubles(sums, dtype(), reinterpret_cast<std::byte*>(bytes.data()));
        const Shape strides = resized(contiguousStrides(resized(shape(), dim, 1)), dim, 0);
        return storedTensor(memorySource("the mean row", std::move(bytes)), {dtype(), shape(), 0, strides});
    }

    Lazy<Tensor> m_mean;
};

} // namespace

DType wideTypeOf(const std::vector<Tensor>& tensors)
{
    return std::ranges::count(tensors, DType::F64, &Recipe::dtype) > 0 ? DType::F64 : DType::F32;
}

Tensor widened(const Tensor& tensor, DType dtype)
{
    return tensor->dtype() == dtype ? tensor : std::make_shared<Widened>(tensor, dtype);
}

Tensor zeros(DType dtype, Shape shape)
{
    return std::make_shared<Zeros>(dtype, std::move(shape));
}

Tensor repeatedMean(const Tensor& tensor, size_t dim, int64_t times)
{
    return std::make_shared<RepeatedMean>(tensor, dim, times);
}

} // namespace ckptscope
