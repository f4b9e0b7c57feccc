#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ckptscope {

using Shape = std::vector<int64_t>;

/// Throws on a negative size or an overflow.
int64_t elementCount(std::span<const int64_t> shape);
/// Row-major, in elements.
Shape contiguousStrides(const Shape& shape);
Shape withoutOnes(Shape shape);
/// Of a permutation.
Shape inverseOrder(const Shape& order);
/// 2, 1, 1 for 128, 64, 64.
Shape inLowestTerms(Shape sizes);
/// "768×3072", or "scalar".
std::string shapeText(const Shape& shape);

/// A rectangular part of a tensor.
struct Box {
    Shape start;
    Shape size;

    static Box whole(const Shape& shape) { return {Shape(shape.size(), 0), shape}; }
    bool operator==(const Box&) const = default;
};

/// The few boxes that make up a range of the flattened tensor, in order.
std::vector<Box> boxesOfRange(const Shape& shape, int64_t first, int64_t count);

/// Calls `visit(first, count)` for each range of the flattened tensor that a box covers, in order.
template <typename Visit>
void forEachRun(const Shape& shape, const Box& box, Visit visit)
{
    size_t outerDims = shape.size();
    int64_t runLength = 1;
    while (outerDims > 0) {
        runLength *= box.size[--outerDims];
        if (box.size[outerDims] != shape[outerDims]) {
            break;
        }
    }
    const Shape strides = contiguousStrides(shape);
    const int64_t runs = runLength == 0 ? 0 : elementCount(box.size) / runLength;
    for (int64_t run = 0; run < runs; ++run) {
        int64_t first = shape.empty() ? 0 : box.start[outerDims] * strides[outerDims];
        int64_t rest = run;
        for (size_t dim = outerDims; dim-- > 0; rest /= box.size[dim]) {
            first += (box.start[dim] + rest % box.size[dim]) * strides[dim];
        }
        visit(first, runLength);
    }
}

} // namespace ckptscope
