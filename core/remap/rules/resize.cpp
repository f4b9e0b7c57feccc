// resize.

#include "core/remap/rules/transform.h"

#include <fmt/format.h>

#include <array>

namespace ckptscope::apply {
namespace {

std::string describeResize(const Resize& resize)
{
    constexpr std::array paddings{", with zeros", ", with the mean", ", with the model's values"};
    return (resize.size ? fmt::format(" to {}", *resize.size) : "") + alongText(resize.dim) +
           (resize.padding ? paddings.at(static_cast<size_t>(*resize.padding)) : "");
}

void resizeTensor(const Resize& resize, MatchedTensor& tensor)
{
    const size_t along = tensor.dim(resize.dim);
    if (!resize.size && tensor.inModel("size")->shape().size() != tensor.shape().size()) {
        unfit("the model's tensor has another number of dimensions");
    }
    const int64_t before = tensor.shape()[along];
    const int64_t size = resize.size ? *resize.size : tensor.inModel("size")->shape()[along];
    if (size < before) {
        tensor.change(op::Cut{along, 0, size});
    } else if (size > before && !resize.padding) {
        unfit(fmt::format("it grows from {} to {}, and the rule does not say what fills the new rows", before, size));
    } else if (size > before) {
        tensor.change(op::Pad{along, size, *resize.padding},
                      resize.padding == Padding::Model ? tensor.inModel("values") : nullptr);
    }
}

} // namespace

RuleKind resizeKind()
{
    const std::vector<FieldSpec::Choice> fills{{"", "Nothing: only trim", -1},
                                               {"zeros", "Zeros", static_cast<int>(Padding::Zeros)},
                                               {"mean", "The mean row", static_cast<int>(Padding::Mean)},
                                               {"model", "The model’s own values", static_cast<int>(Padding::Model)}};
    return transformKind({
        .name = "resize",
        .summary = "trim or pad a dimension",
        .help = "Rows go from, or are added at, the end.",
        .menuText = "Resize…",
        .blank = TransformRule{.transform = Resize()},
        .fields = {dimField(&Resize::dim), field(&Resize::size, {"size", Type::Whole, "Si&ze", "the model’s"}),
                   field(&Resize::padding,
                         {.name = "fill", .type = Type::OptionalChoice, .label = "New rows &hold", .choices = fills})},
        .describe = describeResize,
        .check = [](const Resize& resize) { require(resize.size.value_or(1) > 0, "the size must be positive"); },
        .change = resizeTensor,
    });
}

} // namespace ckptscope::apply
