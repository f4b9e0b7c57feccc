// A piece that is looked for only when it is read.

#include "core/io/error.h"
#include "core/io/lazy.h"
#include "core/tensor/pieces.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

class Deferred : public Recipe {
public:
    Deferred(DType dtype, Shape shape, SourcePtr file, int64_t start, int64_t end, std::function<Tensor()> find)
        : Recipe(dtype, std::move(shape)), m_file(std::move(file)), m_start(start), m_end(end), m_found(std::move(find))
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

    /// The values lie somewhere between a short head and a short tail, which are read to find them.
    void expectBox(const Box& box, ReadPlan& plan) const override
    {
        constexpr int64_t mostFraming = 4096;
        if (m_start < 0 || m_end <= m_start) {
            return;
        }
        const int64_t framing = m_end - m_start - byteSize();
        const bool isCompressed = framing < 0;
        if (isCompressed || box.size == shape()) {
            // Its head, its tail and its values.
            m_file->expect(m_start, 1, plan);
            m_file->expect(m_start, 1, plan);
            return m_file->expect(m_start, m_end - m_start, plan);
        }
        forEachRun(shape(), box, [&](int64_t first, int64_t length) {
            m_file->expect(m_start + first * sizeOf(dtype()), length * sizeOf(dtype()) + std::min(framing, mostFraming),
                           plan);
        });
        if (std::ranges::max(box.start) == 0) {
            const int64_t tail = std::min(m_end - m_start, mostFraming / 2);
            m_file->expect(m_end - tail, tail, plan);
        }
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
    int64_t m_start;
    int64_t m_end;
    Lazy<Tensor> m_found;
};

} // namespace

Tensor deferredTensor(DType dtype, Shape shape, SourcePtr file, int64_t end, std::function<Tensor()> find)
{
    return deferredTensor(dtype, std::move(shape), std::move(file), end, end, std::move(find));
}

Tensor deferredTensor(DType dtype, Shape shape, SourcePtr file, int64_t start, int64_t end,
                      std::function<Tensor()> find)
{
    return std::make_shared<Deferred>(dtype, std::move(shape), std::move(file), start, end, std::move(find));
}

} // namespace ckptscope
