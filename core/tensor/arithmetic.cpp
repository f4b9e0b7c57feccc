#include "core/tensor/arithmetic.h"

#include "core/io/lazy.h"
#include "core/kernels/aten.h"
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

class WithProduct : public Recipe {
public:
    WithProduct(const Tensor& matrix, const Tensor& left, const Tensor& right, double scale)
        : Recipe(wideTypeOf({matrix}), matrix->shape(), {matrix, left, right}), m_scale(scale)
    {
        setNominalDType(matrix->nominalDType());
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const int64_t rank = input(1).shape()[1];
        std::vector<double> values = readDoubles(input(), box);
        const std::vector<double> left = readDoubles(input(1), {{box.start[0], 0}, {box.size[0], rank}});
        const std::vector<double> right = readDoubles(input(2), {{0, box.start[1]}, {rank, box.size[1]}});
        kernels::run(
            kernels::AddProduct{box.size[0], rank, box.size[1], left.data(), right.data(), m_scale, values.data()});
        storeDoubles(values, dtype(), out);
    }

private:
    double m_scale;
};

class BlockScaled : public Recipe {
public:
    BlockScaled(const Tensor& tensor, const Tensor& scales, Shape block)
        : Recipe(DType::F32, tensor->shape(), {tensor, scales}), m_block(std::move(block))
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        Box blocks = box;
        for (size_t dim = 0; dim < m_block.size(); ++dim) {
            blocks.start[dim] = box.start[dim] / m_block[dim];
            blocks.size[dim] = (box.start[dim] + box.size[dim] - 1) / m_block[dim] - blocks.start[dim] + 1;
        }
        std::vector<double> values = readDoubles(input(), box);
        const std::vector<double> scales = readDoubles(input(1), blocks);
        const Shape strides = contiguousStrides(blocks.size);
        double* next = values.data();
        const auto scale = [&](const auto& self, size_t dim, const double* first) -> void {
            for (int64_t i = box.start[dim]; i < box.start[dim] + box.size[dim]; ++i) {
                const double* own = first + (i / m_block[dim] - blocks.start[dim]) * strides[dim];
                if (dim + 1 < m_block.size()) {
                    self(self, dim + 1, own);
                } else {
                    *next++ *= *own;
                }
            }
        };
        if (m_block.empty()) {
            *next *= scales[0];
        } else {
            scale(scale, 0, scales.data());
        }
        storeDoubles(values, dtype(), out);
    }

private:
    Shape m_block;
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

Tensor withProduct(const Tensor& matrix, const Tensor& left, const Tensor& right, double scale)
{
    return std::make_shared<WithProduct>(matrix, left, right, scale);
}

Tensor blockScaled(const Tensor& tensor, const Tensor& scales, Shape block)
{
    return std::make_shared<BlockScaled>(tensor, scales, std::move(block));
}

} // namespace ckptscope
