#include "core/tensor/transforms.h"

#include "core/io/error.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

class Reshaped : public Recipe {
public:
    Reshaped(const Tensor& tensor, Shape shape) : Recipe(tensor->dtype(), std::move(shape), {tensor}) {}

    void readBox(const Box& box, std::byte* out) const override
    {
        forEachRun(shape(), box, [&](int64_t first, int64_t length) {
            readSlab(input(), first, length, out);
            out += length * sizeOf(dtype());
        });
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
