#include "core/tensor/transforms.h"

#include "core/tensor/strided_read.h"

#include <algorithm>

namespace ckptscope {
namespace {

class Permuted : public Recipe {
public:
    Permuted(const Tensor& tensor, Shape order)
        : Recipe(tensor->dtype(), picked(tensor->shape(), order), {tensor}), m_order(std::move(order))
    {
        setTransposed();
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const Box source = inInput(box);
        const int64_t elementSize = sizeOf(dtype());
        const Shape inStrides = picked(contiguousStrides(source.size), m_order);
        const Shape outStrides = contiguousStrides(box.size);
        std::vector<CopyAxis> axes;
        for (size_t dim = 0; dim < m_order.size(); ++dim) {
            axes.push_back({box.size[dim], inStrides[dim] * elementSize, outStrides[dim] * elementSize});
        }
        readInto(input(), source, std::move(axes), out);
    }

    void expectBox(const Box& box, ReadPlan& plan) const override { input().expectBox(inInput(box), plan); }

private:
    Box inInput(const Box& box) const
    {
        Box source = box;
        for (size_t dim = 0; dim < m_order.size(); ++dim) {
            source.start[m_order[dim]] = box.start[dim];
            source.size[m_order[dim]] = box.size[dim];
        }
        return source;
    }

    static Shape picked(const Shape& values, const Shape& order)
    {
        Shape result;
        std::ranges::transform(order, std::back_inserter(result), [&values](int64_t dim) { return values[dim]; });
        return result;
    }

    Shape m_order;
};

} // namespace

Tensor permuted(const Tensor& tensor, const Shape& order)
{
    return std::ranges::is_sorted(order) ? tensor : std::make_shared<Permuted>(tensor, order);
}

} // namespace ckptscope
