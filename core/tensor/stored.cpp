#include "core/tensor/stored.h"

#include "core/io/checked.h"
#include "core/tensor/strided_copy.h"

#include <algorithm>
#include <utility>

namespace ckptscope {
namespace {

constexpr int64_t maxScratchBytes = int64_t{1} << 20;
/// Reading over a gap of this size costs about as much as another read call.
constexpr int64_t maxGapBytes = 4096;

/// Copies strided elements out of a source, with few read calls and little scratch memory.
class Gather {
public:
    Gather(const ByteSource& source, int64_t offset, const Recipe& tensor, const Shape& strides, const Box& box)
        : m_source(source), m_elementSize(sizeOf(tensor.dtype())), m_offset(offset), m_runBytes(m_elementSize)
    {
        int64_t outStep = m_elementSize;
        for (size_t dim = box.size.size(); dim-- > 0; outStep *= box.size[dim]) {
            if (tensor.shape()[dim] == 1) {
                continue; // its stride may be anything
            }
            const int64_t inStep = strides[dim] * m_elementSize;
            m_offset += box.start[dim] * inStep;
            if (m_axes.empty() && inStep == m_runBytes) {
                m_runBytes *= box.size[dim];
            } else if (box.size[dim] > 1) {
                m_axes.push_back({box.size[dim], inStep, outStep});
            }
        }
        std::ranges::sort(m_axes, std::greater(), &CopyAxis::inStep);
    }

    void into(std::byte* out) { read(m_axes, m_offset, out); }
    void tell(ReadPlan& plan) { expect(m_axes, m_offset, plan); }

private:
    void expect(std::span<const CopyAxis> axes, int64_t offset, ReadPlan& plan) const
    {
        if (const auto [span, isDense] = reachOf(axes); isDense) {
            return m_source.expect(offset, span, plan);
        }
        for (int64_t i = 0; i < axes.front().size; ++i) {
            expect(axes.subspan(1), offset + i * axes.front().inStep, plan);
        }
    }

    /// The bytes from the first element to the last, and whether all gaps between them are small.
    std::pair<int64_t, bool> reachOf(std::span<const CopyAxis> axes) const
    {
        int64_t span = m_runBytes;
        bool isDense = true;
        for (size_t i = axes.size(); i-- > 0;) {
            isDense = isDense && axes[i].inStep - span <= maxGapBytes;
            span += (axes[i].size - 1) * axes[i].inStep;
        }
        return {span, isDense};
    }

    void read(std::span<CopyAxis> axes, int64_t offset, std::byte* out)
    {
        if (axes.empty()) {
            m_source.read(offset, {out, static_cast<size_t>(m_runBytes)});
            return;
        }
        const auto [span, dense] = reachOf(axes.subspan(1));
        CopyAxis& outer = axes.front();
        const int64_t size = outer.size;
        const bool isFarApart = outer.inStep - span > maxGapBytes;
        const int64_t pitch = isFarApart ? span : outer.inStep;
        if (size == 1) {
            read(axes.subspan(1), offset, out);
        } else if (dense && (size - 1) * pitch + span <= maxScratchBytes && (!isFarApart || axes.size() > 1)) {
            m_scratch.resize((size - 1) * pitch + span);
            for (int64_t i = 0; i < (isFarApart ? size : 1); ++i) {
                m_source.read(offset + i * outer.inStep,
                              isFarApart ? std::span(m_scratch).subspan(i * pitch, span) : std::span(m_scratch));
            }
            std::vector<CopyAxis> inScratch(axes.begin(), axes.end());
            inScratch.front().inStep = pitch;
            copyStrided(std::move(inScratch), m_runBytes, m_scratch.data(), out);
        } else {
            const int64_t half = size / 2;
            outer.size = half;
            read(axes, offset, out);
            outer.size = size - half;
            read(axes, offset + half * outer.inStep, out + half * outer.outStep);
            outer.size = size;
        }
    }

    const ByteSource& m_source;
    int64_t m_elementSize;
    int64_t m_offset;
    /// The length of the runs that are contiguous on both sides.
    int64_t m_runBytes;
    std::vector<CopyAxis> m_axes;
    std::vector<std::byte> m_scratch;
};

class StoredTensor : public Recipe {
public:
    StoredTensor(SourcePtr source, StoredView view)
        : Recipe(view.dtype, std::move(view.shape)),
          m_source(std::move(source)),
          m_strides(std::move(view.strides)),
          m_byteOffset(view.byteOffset),
          m_bigEndian(view.bigEndian),
          m_negated(view.negated),
          m_conjugated(view.conjugated)
    {
        if ((!m_strides.empty() && m_strides.size() != shape().size()) || m_byteOffset < 0 ||
            std::ranges::any_of(m_strides, [](int64_t stride) { return stride < 0; })) {
            throw damaged(m_source->name(), "a tensor has an impossible offset or strides");
        }
        if (count() > 0 && endOffset() > m_source->size()) {
            throw damaged(m_source->name(), "a tensor reaches past the end of its storage");
        }
        if (m_negated && !isComplex(dtype()) && (!isFloat(dtype()) || isFloat8(dtype()))) {
            throw Error(ErrorKind::Unsupported, m_source->name(), "a lazily negated " + shortName(dtype()) + " tensor");
        }
        int64_t outerStride = INT64_MAX;
        for (size_t dim = 0; dim < m_strides.size(); ++dim) {
            if (shape()[dim] > 1 && m_strides[dim] > std::exchange(outerStride, m_strides[dim])) {
                setTransposed();
            }
        }
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        gather(box).into(out);
        if (m_bigEndian || m_negated || m_conjugated) {
            decode(out, elementCount(box.size));
        }
    }

    void expectBox(const Box& box, ReadPlan& plan) const override { gather(box).tell(plan); }

    void trace(Provenance& provenance) const override
    {
        provenance.files.insert(m_source->name());
        ++provenance.pieces;
        if (provenance.visitSource) {
            provenance.visitSource(*m_source);
        }
    }

private:
    Gather gather(const Box& box) const
    {
        return {*m_source, m_byteOffset, *this, m_strides.empty() ? contiguousStrides(shape()) : m_strides, box};
    }

    int64_t endOffset() const
    {
        int64_t last = m_strides.empty() ? count() - 1 : 0;
        for (size_t dim = 0; dim < m_strides.size(); ++dim) {
            last = checkedAdd(last, checkedMultiply(shape()[dim] - 1, m_strides[dim]));
        }
        return checkedAdd(m_byteOffset, checkedMultiply(checkedAdd(last, 1), sizeOf(dtype())));
    }

    void decode(std::byte* values, int64_t elements) const
    {
        const int64_t parts = isComplex(dtype()) ? 2 : 1;
        const int64_t partSize = sizeOf(dtype()) / parts;
        for (int64_t i = 0; i < elements * parts; ++i) {
            std::byte* part = values + i * partSize;
            if (m_bigEndian) {
                std::reverse(part, part + partSize);
            }
            const bool imaginary = i % parts == 1;
            if (m_negated != (m_conjugated && imaginary)) {
                part[partSize - 1] ^= std::byte{0x80};
            }
        }
    }

    SourcePtr m_source;
    Shape m_strides;
    int64_t m_byteOffset;
    bool m_bigEndian;
    bool m_negated;
    bool m_conjugated;
};

} // namespace

Tensor storedTensor(SourcePtr source, StoredView view)
{
    return std::make_shared<StoredTensor>(std::move(source), std::move(view));
}

} // namespace ckptscope
