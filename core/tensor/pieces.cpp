#include "core/tensor/pieces.h"

#include "core/io/checked.h"
#include "core/io/lazy.h"
#include "core/tensor/transforms.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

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
        std::vector<std::byte> scratch;
        for (const Piece& piece : m_pieces) {
            if (!overlaps(piece, box.start, box.size)) {
                continue;
            }
            const Overlap overlap(piece, box);
            const int64_t elements = elementCount(overlap.inBox.size);
            int64_t copied = 0;
            forEachRun(box.size, overlap.inBox, [&](int64_t first, int64_t length) {
                if (length == elements) {
                    piece.tensor->readBox(overlap.inPiece, out + first * elementSize);
                    return;
                }
                if (copied == 0) {
                    scratch.resize(elements * elementSize);
                    piece.tensor->readBox(overlap.inPiece, scratch.data());
                }
                std::memcpy(out + first * elementSize, scratch.data() + copied * elementSize, length * elementSize);
                copied += length;
            });
        }
    }

private:
    std::vector<Piece> m_pieces;
};

class Slice : public Recipe {
public:
    Slice(const Tensor& tensor, const Box& box) : Recipe(tensor->dtype(), box.size, {tensor}), m_start(box.start) {}

    void readBox(const Box& box, std::byte* out) const override
    {
        Box shifted = box;
        std::ranges::transform(box.start, m_start, shifted.start.begin(), std::plus());
        input().readBox(shifted, out);
    }

private:
    Shape m_start;
};

class Deferred : public Recipe {
public:
    Deferred(DType dtype, Shape shape, SourcePtr file, int64_t end, std::function<Tensor()> find)
        : Recipe(dtype, std::move(shape)), m_file(std::move(file)), m_end(end), m_found(std::move(find))
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        const Recipe& found = *m_found.get();
        if (found.presence() != Presence::Stored) {
            throw Error(ErrorKind::Damaged, m_file->name(), "a piece cannot be read: " + found.reason());
        }
        if (found.dtype() != dtype() || found.shape() != shape()) {
            throw damaged(m_file->name(),
                          fmt::format("a piece is {} {}, where the index says {} {}", shapeText(found.shape()),
                                      shortName(found.dtype()), shapeText(shape()), shortName(dtype())));
        }
        found.readBox(box, out);
    }

    void trace(Provenance& provenance) const override
    {
        provenance.files.insert(m_file->name());
        int64_t& needed = provenance.unopened[m_file];
        needed = std::max(needed, m_end);
        ++provenance.pieces;
    }

private:
    SourcePtr m_file;
    int64_t m_end;
    Lazy<Tensor> m_found;
};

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
    for (auto piece = pieces.begin(); piece != pieces.end(); ++piece) {
        const Shape& size = piece->tensor->shape();
        for (auto later = piece + 1;
             later != pieces.end() && (shape.empty() || later->start[0] < piece->start[0] + size[0]); ++later) {
            if (overlaps(*later, piece->start, size)) {
                return "two of its pieces overlap";
            }
        }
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

Tensor deferredTensor(DType dtype, Shape shape, SourcePtr file, int64_t end, std::function<Tensor()> find)
{
    return std::make_shared<Deferred>(dtype, std::move(shape), std::move(file), end, std::move(find));
}

} // namespace ckptscope
