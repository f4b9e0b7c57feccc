#include "core/tensor/transforms.h"

#include "core/io/error.h"
#include "core/tensor/strided_copy.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

class Reshaped : public Recipe {
public:
    Reshaped(const Tensor& tensor, Shape shape)
        : Recipe(tensor->dtype(), std::move(shape), {tensor}),
          m_keepsBoxes(withoutOnes(this->shape()) == withoutOnes(tensor->shape()))
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        if (m_keepsBoxes) {
            input().readBox(inputBox(box), out);
            return;
        }
        forEachRun(shape(), box, [&](int64_t first, int64_t length) {
            readSlab(input(), first, length, out);
            out += length * sizeOf(dtype());
        });
    }

private:
    Box inputBox(const Box& box) const
    {
        Box result = Box::whole(input().shape());
        for (size_t dim = 0, own = 0; dim < result.size.size(); ++dim) {
            if (result.size[dim] != 1) {
                while (shape()[own] == 1) {
                    ++own;
                }
                result.start[dim] = box.start[own];
                result.size[dim] = box.size[own++];
            }
        }
        return result;
    }

    /// Only dimensions of size 1 come or go.
    bool m_keepsBoxes;
};

class Permuted : public Recipe {
public:
    Permuted(const Tensor& tensor, Shape order)
        : Recipe(tensor->dtype(), picked(tensor->shape(), order), {tensor}), m_order(std::move(order))
    {
        setTransposed();
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        Box source = box;
        for (size_t dim = 0; dim < m_order.size(); ++dim) {
            source.start[m_order[dim]] = box.start[dim];
            source.size[m_order[dim]] = box.size[dim];
        }
        std::vector<std::byte> stored(elementCount(box.size) * sizeOf(dtype()));
        input().readBox(source, stored.data());
        const int64_t elementSize = sizeOf(dtype());
        const Shape inStrides = picked(contiguousStrides(source.size), m_order);
        const Shape outStrides = contiguousStrides(box.size);
        std::vector<CopyAxis> axes;
        for (size_t dim = 0; dim < m_order.size(); ++dim) {
            axes.push_back({box.size[dim], inStrides[dim] * elementSize, outStrides[dim] * elementSize});
        }
        copyStrided(std::move(axes), elementSize, stored.data(), out);
    }

private:
    static Shape picked(const Shape& values, const Shape& order)
    {
        Shape result;
        std::ranges::transform(order, std::back_inserter(result), [&values](int64_t dim) { return values[dim]; });
        return result;
    }

    Shape m_order;
};

} // namespace

Tensor reshaped(Tensor tensor, Shape shape)
{
    if (elementCount(shape) != tensor->count()) {
        throw damaged(
            {}, fmt::format("a tensor of shape {} cannot be read as {}", shapeText(tensor->shape()), shapeText(shape)));
    }
    return shape == tensor->shape() ? std::move(tensor) : std::make_shared<Reshaped>(tensor, std::move(shape));
}

Tensor permuted(const Tensor& tensor, const Shape& order)
{
    return std::ranges::is_sorted(order) ? tensor : std::make_shared<Permuted>(tensor, order);
}

} // namespace ckptscope
