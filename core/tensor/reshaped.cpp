// The same elements in another shape.

#include "core/io/error.h"
#include "core/tensor/strided_read.h"
#include "core/tensor/transforms.h"
#include "core/tensor/unfilled.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

namespace ckptscope {
namespace {

/// Neighbouring dimensions of two shapes that hold as many elements. A reshape moves nothing out of such a group.
struct DimensionGroup {
    size_t firstOwn = 0;
    size_t endOwn = 0;
    Shape ofInput{};
};

std::vector<DimensionGroup> groupsBetween(const Shape& own, const Shape& input)
{
    std::vector<DimensionGroup> groups;
    for (size_t dim = 0, other = 0; dim < own.size() || other < input.size();) {
        DimensionGroup& group = groups.emplace_back(DimensionGroup{dim});
        int64_t elements = dim < own.size() ? own[dim++] : 1;
        int64_t others = other < input.size() ? group.ofInput.emplace_back(input[other++]) : 1;
        while (elements != others) {
            if (elements < others) {
                elements *= own[dim++];
            } else {
                others *= group.ofInput.emplace_back(input[other++]);
            }
        }
        group.endOwn = dim;
    }
    return groups;
}

/// Reads the few boxes of the input that cover a box, and picks its elements from those. To read each of its runs by
/// itself could take a call for every element.
class CoveringRead {
public:
    CoveringRead(const Recipe& input, const Shape& shape, const Box& whole)
        : m_input(input),
          m_groups(groupsBetween(shape, input.shape())),
          m_size(sizeOf(input.dtype())),
          m_strides(contiguousStrides(shape)),
          m_outStrides(contiguousStrides(whole.size))
    {
    }

    void read(const Box& box, std::byte* out) const
    {
        const Cover cover = coverOf(box);
        if (const auto dim = dimensionToHalve(box, cover)) {
            const auto [first, second] = halved(box, *dim);
            read(first, out);
            return read(second, out + first.size[*dim] * m_outStrides[*dim] * m_size);
        }
        const Shape coverStrides = contiguousStrides(cover.size);
        std::vector<CopyAxis> axes;
        for (size_t group = 0; group < m_groups.size(); ++group) {
            for (size_t dim = m_groups[group].firstOwn; dim < m_groups[group].endOwn; ++dim) {
                axes.push_back({box.size[dim], strideWithin(group, dim) * coverStrides[group] * m_size,
                                m_outStrides[dim] * m_size});
            }
        }
        if (elementCount(cover.size) == elementCount(box.size) && movesNothing(axes)) {
            return readCover(cover, out);
        }
        const Unfilled<std::byte> covered(elementCount(cover.size) * m_size);
        readCover(cover, covered.data());
        copyStrided(std::move(axes), m_size, covered.data(), out);
    }

    void expect(const Box& box, ReadPlan& plan) const
    {
        const Cover cover = coverOf(box);
        if (const auto dim = dimensionToHalve(box, cover)) {
            const auto [first, second] = halved(box, *dim);
            expect(first, plan);
            return expect(second, plan);
        }
        forEachPart(cover, {}, {},
                    [&](const Cover& /*part*/, const Box& inInput) { m_input.expectBox(inInput, plan); });
    }

private:
    /// A range of each group, as if that were flattened.
    using Cover = Box;

    int64_t strideWithin(size_t group, size_t dim) const
    {
        return m_strides[dim] / m_strides[m_groups[group].endOwn - 1];
    }

    Cover coverOf(const Box& box) const
    {
        Cover cover = Box::whole(Shape(m_groups.size(), 1));
        for (size_t group = 0; group < m_groups.size(); ++group) {
            for (size_t dim = m_groups[group].firstOwn; dim < m_groups[group].endOwn; ++dim) {
                cover.start[group] += box.start[dim] * strideWithin(group, dim);
                cover.size[group] += (box.size[dim] - 1) * strideWithin(group, dim);
            }
        }
        return cover;
    }

    /// Where the cover has gaps that cost more than another read, or would take too much memory.
    std::optional<size_t> dimensionToHalve(const Box& box, const Cover& cover) const
    {
        constexpr int64_t mostGapBytes = 4096;
        constexpr int64_t spareElements = int64_t{1} << 20;
        const bool isTooLarge = elementCount(cover.size) > 2 * elementCount(box.size) + spareElements;
        for (const DimensionGroup& group : m_groups) {
            for (size_t dim = group.firstOwn; dim < group.endOwn; ++dim) {
                int64_t gap = m_strides[dim] - m_strides[group.endOwn - 1];
                for (size_t inner = dim + 1; inner < group.endOwn; ++inner) {
                    gap -= (box.size[inner] - 1) * m_strides[inner];
                }
                // The rows of a transposed tensor lie side by side, however long they are.
                if (box.size[dim] > 1 && (isTooLarge || (gap * m_size > mostGapBytes && !m_input.isTransposed()))) {
                    return dim;
                }
            }
        }
        return std::nullopt;
    }

    /// `part` is what has been chosen of the cover, and `inInput` the same as a box, for the groups so far.
    template <typename Visit>
    void forEachPart(const Cover& cover, const Cover& part, const Box& inInput, const Visit& visit) const
    {
        const size_t group = part.size.size();
        if (group == m_groups.size()) {
            return visit(part, inInput);
        }
        int64_t offset = 0;
        for (const Box& range : boxesOfRange(m_groups[group].ofInput, cover.start[group], cover.size[group])) {
            const int64_t length = elementCount(range.size);
            forEachPart(cover, joined(part, {{offset}, {length}}), joined(inInput, range), visit);
            offset += length;
        }
    }

    void readCover(const Cover& cover, std::byte* out) const
    {
        const Shape coverStrides = contiguousStrides(cover.size);
        forEachPart(cover, {}, {}, [&](const Cover& part, const Box& inInput) {
            const Shape partStrides = contiguousStrides(part.size);
            std::byte* first = out;
            std::vector<CopyAxis> axes;
            for (size_t group = 0; group < m_groups.size(); ++group) {
                first += part.start[group] * coverStrides[group] * m_size;
                axes.push_back({part.size[group], partStrides[group] * m_size, coverStrides[group] * m_size});
            }
            readInto(m_input, inInput, std::move(axes), first);
        });
    }

    static std::pair<Box, Box> halved(const Box& box, size_t dim)
    {
        std::pair halves(box, box);
        halves.first.size[dim] /= 2;
        halves.second.start[dim] += halves.first.size[dim];
        halves.second.size[dim] -= halves.first.size[dim];
        return halves;
    }

    static Box joined(Box first, const Box& second)
    {
        first.start.insert(first.start.end(), second.start.begin(), second.start.end());
        first.size.insert(first.size.end(), second.size.begin(), second.size.end());
        return first;
    }

    const Recipe& m_input;
    std::vector<DimensionGroup> m_groups;
    int64_t m_size;
    Shape m_strides;
    Shape m_outStrides;
};

class Reshaped : public Recipe {
public:
    Reshaped(const Tensor& tensor, Shape shape) : Recipe(tensor->dtype(), std::move(shape), {tensor}) {}

    void readBox(const Box& box, std::byte* out) const override
    {
        if (elementCount(box.size) > 0) {
            CoveringRead(input(), shape(), box).read(box, out);
        }
    }

    void expectBox(const Box& box, ReadPlan& plan) const override
    {
        if (elementCount(box.size) > 0) {
            CoveringRead(input(), shape(), box).expect(box, plan);
        }
    }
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

} // namespace ckptscope
