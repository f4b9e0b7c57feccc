#include "core/tensor/strided_read.h"

#include "core/tensor/unfilled.h"

#include <algorithm>

namespace ckptscope {

bool movesNothing(const std::vector<CopyAxis>& axes)
{
    return std::ranges::all_of(axes,
                               [](const CopyAxis& axis) { return axis.size == 1 || axis.inStep == axis.outStep; });
}

void readInto(const Recipe& tensor, const Box& box, std::vector<CopyAxis> axes, std::byte* out)
{
    if (movesNothing(axes)) {
        return tensor.readBox(box, out);
    }
    const Unfilled<std::byte> elements(elementCount(box.size) * sizeOf(tensor.dtype()));
    tensor.readBox(box, elements.data());
    copyStrided(std::move(axes), sizeOf(tensor.dtype()), elements.data(), out);
}

} // namespace ckptscope
