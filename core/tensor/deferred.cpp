// A piece that is looked for only when it is read.

#include "core/io/error.h"
#include "core/io/lazy.h"
#include "core/tensor/pieces.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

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

} // namespace

Tensor deferredTensor(DType dtype, Shape shape, SourcePtr file, int64_t end, std::function<Tensor()> find)
{
    return std::make_shared<Deferred>(dtype, std::move(shape), std::move(file), end, std::move(find));
}

} // namespace ckptscope
