#include "core/tensor/shape.h"

#include "core/io/checked.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace ckptscope {

int64_t elementCount(std::span<const int64_t> shape)
{
    // Zeros are left out of the product, so that strides cannot overflow either.
    int64_t product = 1;
    bool empty = false;
    for (const int64_t size : shape) {
        if (size < 0) {
            throw damaged({}, "a tensor has a negative size");
        }
        empty = empty || size == 0;
        product = checkedMultiply(product, std::max<int64_t>(size, 1));
    }
    return empty ? 0 : product;
}

Shape contiguousStrides(const Shape& shape)
{
    Shape strides(shape.size());
    int64_t stride = 1;
    for (size_t dim = shape.size(); dim-- > 0;) {
        strides[dim] = stride;
        stride = checkedMultiply(stride, std::max<int64_t>(shape[dim], 1));
    }
    return strides;
}

Shape inverseOrder(const Shape& order)
{
    Shape inverse(order.size());
    for (int64_t place = 0; place < std::ssize(order); ++place) {
        inverse[order[place]] = place;
    }
    return inverse;
}

Shape inLowestTerms(Shape sizes)
{
    const int64_t unit = std::accumulate(sizes.begin(), sizes.end(), int64_t{0}, std::gcd<int64_t, int64_t>);
    std::ranges::for_each(sizes, [unit](int64_t& size) { size /= std::max<int64_t>(unit, 1); });
    return sizes;
}

std::string shapeText(const Shape& shape)
{
    return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "×"));
}

std::vector<Box> boxesOfRange(const Shape& shape, int64_t first, int64_t count)
{
    if (shape.empty()) {
        return std::vector<Box>(count);
    }
    const Shape strides = contiguousStrides(shape);
    std::vector<Box> boxes;
    while (count > 0) {
        // Take whole steps of the outermost dimension that `first` is aligned to.
        Box box = Box::whole(shape);
        for (size_t dim = 0;; ++dim) {
            box.start[dim] = first / strides[dim] % shape[dim];
            if (first % strides[dim] == 0 && count >= strides[dim]) {
                box.size[dim] = std::min(count / strides[dim], shape[dim] - box.start[dim]);
                first += box.size[dim] * strides[dim];
                count -= box.size[dim] * strides[dim];
                break;
            }
            box.size[dim] = 1;
        }
        boxes.push_back(std::move(box));
    }
    return boxes;
}

Shape withoutOnes(Shape shape)
{
    std::erase(shape, 1);
    return shape;
}

} // namespace ckptscope
