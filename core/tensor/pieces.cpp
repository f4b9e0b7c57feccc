#include "core/tensor/pieces.h"

#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/tensor/strided_read.h"
#include "core/tensor/transforms.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

bool overlaps(const Piece& piece, const Shape& start, const Shape& size)
{
    for (size_t dim = 0; dim < start.size(); ++dim) {
        if (piece.start[dim] >= start[dim] + size[dim] || start[dim] >= piece.start[dim] + piece.tensor->shape()[dim]) {
            return false;
        }
    }
    return true;
}

/// What a piece and a box share, seen from each.
struct Overlap {
    Box inPiece;
    Box inBox;

    Overlap(const Piece& piece, const Box& box) : inPiece(box), inBox(box)
    {
        for (size_t dim = 0; dim < box.size.size(); ++dim) {
            const int64_t first = std::max(piece.start[dim], box.start[dim]);
            const int64_t end = std::min(piece.start[dim] + piece.tensor->shape()[dim], box.start[dim] + box.size[dim]);
            inPiece.start[dim] = first - piece.start[dim];
            inBox.start[dim] = first - box.start[dim];
            inPiece.size[dim] = inBox.size[dim] = end - first;
        }
    }
};

bool liesInside(const Shape& start, const Shape& size, const Shape& shape)
{
    bool inside = start.size() == shape.size() && size.size() == shape.size();
    for (size_t dim = 0; inside && dim < shape.size(); ++dim) {
        inside = start[dim] >= 0 && size[dim] >= 0 && start[dim] <= shape[dim] - size[dim];
    }
    return inside;
}

std::vector<Tensor> tensorsOf(const std::vector<Piece>& pieces)
{
    std::vector<Tensor> tensors;
    std::ranges::transform(pieces, std::back_inserter(tensors), &Piece::tensor);
    return tensors;
}

class Mosaic : public Recipe {
public:
    Mosaic(DType dtype, Shape shape, std::vector<Piece> pieces)
        : Recipe(dtype, std::move(shape), tensorsOf(pieces)), m_pieces(std::move(pieces))
    {
    }

    const std::vector<Piece>& pieces() const { return m_pieces; }

    void readBox(const Box& box, std::byte* out) const override
    {
        const int64_t elementSize = sizeOf(dtype());
        const Shape strides = contiguousStrides(box.size);
        for (const Piece& piece : m_pieces) {
            if (!overlaps(piece, box.start, box.size)) {
                continue;
            }
            const Overlap overlap(piece, box);
            const Shape ownStrides = contiguousStrides(overlap.inBox.size);
            std::byte* first = out;
            std::vector<CopyAxis> axes;
            for (size_t dim = 0; dim < strides.size(); ++dim) {
                first += overlap.inBox.start[dim] * strides[dim] * elementSize;
                axes.push_back({overlap.inBox.size[dim], ownStrides[dim] * elementSize, strides[dim] * elementSize});
            }
            readInto(*piece.tensor, overlap.inPiece, std::move(axes), first);
        }
    }

    void expectBox(const Box& box, ReadPlan& plan) const override
    {
        for (const Piece& piece : m_pieces) {
            if (overlaps(piece, box.start, box.size)) {
                piece.tensor->expectBox(Overlap(piece, box).inPiece, plan);
            }
        }
    }

private:
    std::vector<Piece> m_pieces;
};

class Slice : public Recipe {
public:
    Slice(const Tensor& tensor, const Box& box) : Recipe(tensor->dtype(), box.size, {tensor}), m_start(box.start) {}

    void readBox(const Box& box, std::byte* out) const override { input().readBox(shifted(box), out); }
    void expectBox(const Box& box, ReadPlan& plan) const override { input().expectBox(shifted(box), plan); }

private:
    Box shifted(Box box) const
    {
        std::ranges::transform(box.start, m_start, box.start.begin(), std::plus());
        return box;
    }

    Shape m_start;
};

std::string overlapOfAnyPair(std::span<const Piece> pieces)
{
    if (std::ssize(pieces) > limits::irregularPieces) {
        return overLimit({}, fmt::format("more than {} of its pieces lie on no grid", limits::irregularPieces)).cause();
    }
    for (size_t i = 0; i < pieces.size(); ++i) {
        for (const Piece& later : pieces.subspan(i + 1)) {
            if (overlaps(later, pieces[i].start, pieces[i].tensor->shape())) {
                return "two of its pieces overlap";
            }
        }
    }
    return {};
}

/// Of sorted pieces that agree in the dimensions before `dim`; empty if none overlap. Ranks cut along grids, and there
/// it need not try every pair.
std::string overlapAmong(std::span<const Piece> pieces, size_t dim)
{
    if (pieces.size() < 2 || dim == pieces[0].start.size()) {
        return overlapOfAnyPair(pieces.first(std::min<size_t>(pieces.size(), 2)));
    }
    const auto rangeOf = [dim](const Piece& piece) {
        return std::pair(piece.start[dim], piece.start[dim] + piece.tensor->shape()[dim]);
    };
    std::string flaw;
    for (size_t count = 0; !pieces.empty() && flaw.empty(); pieces = pieces.subspan(count)) {
        bool areLevel = true;
        int64_t end = rangeOf(pieces[0]).second;
        for (count = 1; count < pieces.size() && pieces[count].start[dim] < end; ++count) {
            areLevel = areLevel && rangeOf(pieces[count]) == rangeOf(pieces[0]);
            end = std::max(end, rangeOf(pieces[count]).second);
        }
        flaw = areLevel ? overlapAmong(pieces.first(count), dim + 1) : overlapOfAnyPair(pieces.first(count));
    }
    return flaw;
}

/// Empty if the pieces, sorted by their start, tile the shape.
std::string flawOf(DType dtype, const Shape& shape, const std::vector<Piece>& pieces)
{
    int64_t covered = 0;
    for (const auto& [start, tensor] : pieces) {
        if (!liesInside(start, tensor->shape(), shape) || tensor->dtype() != dtype) {
            return "a piece of it has another type, or lies outside it";
        }
        covered = checkedAdd(covered, tensor->count());
    }
    if (std::string flaw = overlapAmong(pieces, 0); !flaw.empty()) {
        return flaw;
    }
    const int64_t total = elementCount(shape);
    return covered == total ? "" : fmt::format("it has a hole: its pieces hold {} of {} elements", covered, total);
}

Tensor mosaicOf(DType dtype, Shape shape, std::vector<Piece> pieces)
{
    return pieces.size() == 1 ? pieces[0].tensor : std::make_shared<Mosaic>(dtype, std::move(shape), std::move(pieces));
}

} // namespace

Tensor assembled(DType dtype, Shape shape, std::vector<Piece> pieces, const std::string& whyIncomplete)
{
    // Uneven sharding leaves empty pieces, whose start may even lie past the end.
    std::erase_if(pieces, [](const Piece& piece) { return piece.tensor->count() == 0; });
    std::ranges::sort(pieces, {}, &Piece::start);
    if (const std::string flaw = flawOf(dtype, shape, pieces); !flaw.empty()) {
        return absentTensor(dtype, std::move(shape), Presence::Unreadable,
                            flaw + (whyIncomplete.empty() ? "" : "; " + whyIncomplete));
    }
    return mosaicOf(dtype, std::move(shape), std::move(pieces));
}

Tensor concatenated(const std::vector<Tensor>& parts, size_t dim)
{
    const auto mismatch = [] { return damaged({}, "the parts of a tensor differ in type or shape"); };
    if (parts.empty() || dim >= parts[0]->shape().size()) {
        throw mismatch();
    }
    Shape shape = parts[0]->shape();
    Shape start(shape.size(), 0);
    std::vector<Piece> pieces;
    for (const Tensor& part : parts) {
        shape[dim] = dim < part->shape().size() ? part->shape()[dim] : 0;
        if (part->shape() != shape || (part->dtype() != parts[0]->dtype() && part->count() > 0)) {
            throw mismatch();
        }
        if (part->count() > 0) {
            pieces.push_back({start, part});
        }
        start[dim] = checkedAdd(start[dim], shape[dim]);
    }
    shape[dim] = start[dim];
    return mosaicOf(parts[0]->dtype(), std::move(shape), std::move(pieces));
}

Tensor boxOf(const Tensor& tensor, const Box& box)
{
    if (!liesInside(box.start, box.size, tensor->shape())) {
        throw damaged(
            {}, fmt::format("a tensor of shape {} is too small for what it should hold", shapeText(tensor->shape())));
    }
    const auto* mosaic = dynamic_cast<const Mosaic*>(tensor.get());
    if (box.size == tensor->shape() || !mosaic) {
        return box.size == tensor->shape() ? tensor : std::make_shared<Slice>(tensor, box);
    }
    std::vector<Piece> pieces;
    const bool isEmpty = elementCount(box.size) == 0;
    for (const Piece& piece : mosaic->pieces()) {
        if (!isEmpty && overlaps(piece, box.start, box.size)) {
            const Overlap overlap(piece, box);
            pieces.push_back({overlap.inBox.start, boxOf(piece.tensor, overlap.inPiece)});
        }
    }
    return mosaicOf(tensor->dtype(), box.size, std::move(pieces));
}

Tensor sliced(const Tensor& tensor, size_t dim, int64_t start, int64_t length)
{
    Box box = Box::whole(tensor->shape());
    if (dim >= box.size.size()) {
        throw damaged({}, fmt::format("a tensor of shape {} has no dimension {}", shapeText(tensor->shape()), dim));
    }
    box.start[dim] = start;
    box.size[dim] = length;
    return boxOf(tensor, box);
}

Tensor selected(const Tensor& tensor, int64_t index)
{
    const Tensor slice = sliced(tensor, 0, index, 1);
    return reshaped(slice, {slice->shape().begin() + 1, slice->shape().end()});
}

} // namespace ckptscope
