// reshape.

#include "core/remap/rules/transform.h"

#include <algorithm>

namespace ckptscope::apply {
namespace {

void checkReshape(const Reshape& reshape)
{
    const Shape shape = reshape.shape.value_or(Shape());
    require(std::ranges::count(shape, -1) <= 1 && std::ranges::all_of(shape, [](int64_t size) { return size >= -1; }),
            "only one size may be negative, and that is -1");
}

void reshapeTensor(const Reshape& reshape, MatchedTensor& tensor)
{
    Shape shape = reshape.shape ? *reshape.shape : tensor.inModel("shape")->shape();
    const auto open = std::ranges::find(shape, -1);
    for (auto size = shape.begin(); reshape.shape && size != shape.end(); ++size) {
        if (*size == 0) {
            *size = tensor.shape()[tensor.dim(size - (size < open ? shape.begin() : shape.end()))];
        }
    }
    if (open != shape.end()) {
        *open = 1;
        *open = elementCount(tensor.shape()) / std::max<int64_t>(elementCount(shape), 1);
    }
    if (shape != tensor.shape()) {
        tensor.change(op::Reshape{shape});
    }
}

} // namespace

RuleKind reshapeKind()
{
    return transformKind({
        .name = "reshape",
        .summary = "the same values in another shape",
        .help = "Values keep their order, so this cannot stand in for a transpose.",
        .menuText = "Reshape…",
        .blank = TransformRule{.transform = Reshape()},
        .fields = {field(&Reshape::shape,
                         {"shape", Type::Wholes, "S&hape", "the model’s; one size may be -1, and 0 keeps one"})},
        .describe = [](const Reshape& reshape) { return reshape.shape ? " to " + shapeText(*reshape.shape) : ""; },
        .check = checkReshape,
        .change = reshapeTensor,
    });
}

} // namespace ckptscope::apply
