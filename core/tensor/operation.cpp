#include "core/tensor/operation.h"

#include "core/io/checked.h"
#include "core/io/error.h"
#include "core/tensor/arithmetic.h"
#include "core/tensor/codes.h"
#include "core/tensor/pieces.h"
#include "core/tensor/transforms.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace ckptscope {
namespace {

using Inputs = std::vector<Tensor>;

/// The mean row is held in memory.
constexpr int64_t maxMeanElements = int64_t{1} << 23;

int64_t shareOf(const Recipe& tensor, size_t dim, int64_t parts, std::string_view noun)
{
    const int64_t size = tensor.shape()[dim];
    if (parts < 1 || size % parts != 0) {
        unfit(
            fmt::format("dimension {} of {} does not divide into {} {}", dim, shapeText(tensor.shape()), parts, noun));
    }
    return size / parts;
}

/// Floating parts of different precision meet in one that holds them all.
Inputs ofOneType(Inputs parts)
{
    if (std::ranges::count(parts, parts[0]->dtype(), &Recipe::dtype) == std::ssize(parts)) {
        return parts;
    }
    const DType wide = wideTypeOf(parts);
    for (Tensor& part : parts) {
        if (!isFloat(part->dtype()) || isFloat8(part->dtype())) {
            unfit(fmt::format("one part is {}, and another is not", shortName(part->dtype())));
        }
        part = widened(part, wide);
    }
    return parts;
}

/// With the dimension made two: the groups, and what lies in each.
Tensor inGroups(const Tensor& tensor, size_t dim, int64_t groups)
{
    Shape shape = tensor->shape();
    shape[dim] = shareOf(*tensor, dim, groups, "groups");
    shape.insert(shape.begin() + static_cast<ptrdiff_t>(dim), groups);
    return reshaped(tensor, std::move(shape));
}

Tensor outOfGroups(const Tensor& tensor, size_t dim)
{
    Shape shape = tensor->shape();
    shape[dim + 1] *= shape[dim];
    shape.erase(shape.begin() + static_cast<ptrdiff_t>(dim));
    return reshaped(tensor, std::move(shape));
}

Tensor run(const op::Cut& cut, const Inputs& inputs)
{
    return cut.groups == 1
               ? sliced(inputs[0], cut.dim, cut.start, cut.length)
               : outOfGroups(sliced(inGroups(inputs[0], cut.dim, cut.groups), cut.dim + 1, cut.start, cut.length),
                             cut.dim);
}

TorchCode torchCode(const op::Cut& cut)
{
    if (cut.groups == 1) {
        return {fmt::format("$0.narrow({}, {}, {})", cut.dim, cut.start, cut.length)};
    }
    return {fmt::format("cut_groups($0, {}, {}, {}, groups={})", cut.dim, cut.start, cut.length, cut.groups),
            R"(def cut_groups(tensor, dim, start, length, groups):
    return torch.cat([group.narrow(dim, start, length) for group in tensor.chunk(groups, dim)], dim)
)"};
}

Tensor run(const op::Select& select, const Inputs& inputs)
{
    Shape shape = inputs[0]->shape();
    shape.erase(shape.begin() + static_cast<ptrdiff_t>(select.dim));
    return reshaped(sliced(inputs[0], select.dim, select.index, 1), shape);
}

TorchCode torchCode(const op::Select& select)
{
    return {.expression = fmt::format("$0.select({}, $#)", select.dim), .index = select.index};
}

Tensor run(const op::Concat& concat, const Inputs& inputs)
{
    const Inputs parts = ofOneType(inputs);
    for (const Tensor& part : parts) {
        Shape shape = parts[0]->shape();
        shape[concat.dim] = concat.dim < part->shape().size() ? part->shape()[concat.dim] : 0;
        if (part->shape() != shape) {
            unfit(fmt::format("{} and {} differ in more than dimension {}", shapeText(parts[0]->shape()),
                              shapeText(part->shape()), concat.dim));
        }
    }
    if (concat.groups == 1) {
        return concatenated(parts, concat.dim);
    }
    Inputs grouped;
    std::ranges::transform(parts, std::back_inserter(grouped),
                           [&concat](const Tensor& part) { return inGroups(part, concat.dim, concat.groups); });
    return outOfGroups(concatenated(grouped, concat.dim + 1), concat.dim);
}

TorchCode torchCode(const op::Concat& concat)
{
    if (concat.groups == 1) {
        return {fmt::format("torch.cat($*, {})", concat.dim)};
    }
    return {fmt::format("cat_groups($*, {}, groups={})", concat.dim, concat.groups),
            R"(def cat_groups(parts, dim, groups):
    return torch.cat([part.chunk(groups, dim)[group] for group in range(groups) for part in parts], dim)
)"};
}

Tensor run(const op::Stack& stack, const Inputs& inputs)
{
    Inputs parts = ofOneType(inputs);
    Shape shape = inputs[0]->shape();
    shape.push_back(1);
    std::rotate(shape.begin() + static_cast<ptrdiff_t>(stack.dim), shape.end() - 1, shape.end());
    for (Tensor& part : parts) {
        if (part->shape() != inputs[0]->shape()) {
            unfit(fmt::format("its parts are {} and {}", shapeText(inputs[0]->shape()), shapeText(part->shape())));
        }
        part = reshaped(part, shape);
    }
    return concatenated(parts, stack.dim);
}

TorchCode torchCode(const op::Stack& stack)
{
    return {fmt::format("torch.stack($*, {})", stack.dim)};
}

Tensor run(const op::Permute& permute, const Inputs& inputs)
{
    return permuted(inputs[0], permute.order);
}

TorchCode torchCode(const op::Permute& permute)
{
    return {permute.order == Shape{1, 0} ? "$0.T" : "$0.permute" + pythonTuple(permute.order)};
}

Tensor run(const op::Reshape& reshape, const Inputs& inputs)
{
    if (elementCount(reshape.shape) != inputs[0]->count()) {
        unfit(fmt::format("{} and {} do not have as many elements", shapeText(inputs[0]->shape()),
                          shapeText(reshape.shape)));
    }
    return reshaped(inputs[0], reshape.shape);
}

TorchCode torchCode(const op::Reshape& reshape)
{
    return {fmt::format("$0.reshape({})", pythonTuple(reshape.shape))};
}

Tensor run(const op::SwapHalves& swap, const Inputs& inputs)
{
    const int64_t half = shareOf(*inputs[0], swap.dim, 2, "halves");
    return concatenated({sliced(inputs[0], swap.dim, half, half), sliced(inputs[0], swap.dim, 0, half)}, swap.dim);
}

TorchCode torchCode(const op::SwapHalves& swap)
{
    return {fmt::format("swap_halves($0, {})", swap.dim), R"(def swap_halves(tensor, dim):
    return torch.cat(tensor.chunk(2, dim)[::-1], dim)
)"};
}

Tensor run(const op::RopePermute& rope, const Inputs& inputs)
{
    const int64_t headSize = shareOf(*inputs[0], rope.dim, rope.heads, "heads");
    if (headSize % 2 != 0) {
        unfit(fmt::format("its heads have the odd size {}", headSize));
    }
    Shape shape = inputs[0]->shape();
    shape[rope.dim] = rope.heads;
    shape.insert(shape.begin() + static_cast<ptrdiff_t>(rope.dim) + 1,
                 {rope.toHalves ? headSize / 2 : 2, rope.toHalves ? 2 : headSize / 2});
    Shape order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[rope.dim + 1], order[rope.dim + 2]);
    return reshaped(permuted(reshaped(inputs[0], shape), order), inputs[0]->shape());
}

TorchCode torchCode(const op::RopePermute& rope)
{
    if (rope.toHalves) {
        return {fmt::format("rope_to_halves($0, {}, heads={})", rope.dim, rope.heads),
                R"(def rope_to_halves(tensor, dim, heads):
    """Within each head, x0 y0 x1 y1 becomes x0 x1 y0 y1."""
    return tensor.unflatten(dim, (heads, -1, 2)).transpose(dim + 1, dim + 2).reshape(tensor.shape)
)"};
    }
    return {fmt::format("rope_to_pairs($0, {}, heads={})", rope.dim, rope.heads),
            R"(def rope_to_pairs(tensor, dim, heads):
    """Within each head, x0 x1 y0 y1 becomes x0 y0 x1 y1."""
    return tensor.unflatten(dim, (heads, 2, -1)).transpose(dim + 1, dim + 2).reshape(tensor.shape)
)"};
}

Tensor run(const op::Pad& pad, const Inputs& inputs)
{
    const Tensor& tensor = inputs[0];
    const int64_t rows = tensor->shape()[pad.dim];
    Shape shape = tensor->shape();
    shape[pad.dim] = pad.size;
    if (pad.padding == Padding::Model) {
        if (inputs[1]->shape() != shape) {
            unfit(fmt::format("the model's tensor is not {}, so it has no rows to give", shapeText(shape)));
        }
        return concatenated(ofOneType({tensor, sliced(inputs[1], pad.dim, rows, pad.size - rows)}), pad.dim);
    }
    if (pad.padding == Padding::Mean) {
        requireWideFloat(*tensor);
        if (tensor->count() == 0 || tensor->count() / rows > maxMeanElements) {
            unfit(fmt::format("a mean row needs from 1 to {} elements", maxMeanElements));
        }
        return concatenated({tensor, repeatedMean(tensor, pad.dim, pad.size - rows)}, pad.dim);
    }
    shape[pad.dim] -= rows;
    return concatenated({tensor, zeros(tensor->dtype(), shape)}, pad.dim);
}

TorchCode torchCode(const op::Pad& pad)
{
    const char* fill = pad.padding == Padding::Model ? "$1" : pad.padding == Padding::Mean ? R"("mean")" : R"("zeros")";
    return {fmt::format("pad($0, {}, {}, {})", pad.dim, pad.size, fill), R"(def pad(tensor, dim, size, fill):
    """`fill` is "zeros", "mean", or a tensor of the new shape."""
    rows = tensor.shape[dim]
    shape = [size - rows if each == dim else length for each, length in enumerate(tensor.shape)]
    if torch.is_tensor(fill):
        return torch.cat([tensor, fill.narrow(dim, rows, size - rows)], dim)
    row = tensor.double().mean(dim, keepdim=True).to(tensor.dtype) if fill == "mean" else tensor.new_zeros(())
    return torch.cat([tensor, row.expand(shape)], dim)
)"};
}

Tensor asMatrix(const Tensor& tensor)
{
    requireWideFloat(*tensor);
    if (tensor->shape().size() < 2 || tensor->count() == 0) {
        unfit(fmt::format("a tensor of shape {} is no matrix", shapeText(tensor->shape())));
    }
    return reshaped(tensor, {tensor->shape()[0], tensor->count() / tensor->shape()[0]});
}

Tensor run(const op::AddLora& lora, const Inputs& inputs)
{
    const Tensor weight = asMatrix(inputs[0]);
    const Tensor left = lora.transposed ? permuted(asMatrix(inputs[1]), {1, 0}) : asMatrix(inputs[2]);
    const Tensor right = lora.transposed ? permuted(asMatrix(inputs[2]), {1, 0}) : asMatrix(inputs[1]);
    if (left->shape()[1] != right->shape()[0] || weight->shape() != Shape{left->shape()[0], right->shape()[1]}) {
        unfit(fmt::format("A of {} and B of {} do not fit a weight of {}", shapeText(inputs[1]->shape()),
                          shapeText(inputs[2]->shape()), shapeText(inputs[0]->shape())));
    }
    return reshaped(withProduct(weight, left, right, lora.scale), inputs[0]->shape());
}

TorchCode torchCode(const op::AddLora& lora)
{
    return {fmt::format("add_lora($0, $1, $2, scale={}{})", lora.scale, lora.transposed ? ", transposed=True" : ""),
            R"(def add_lora(weight, a, b, scale, transposed=False):
    delta = b.double().flatten(1) @ a.double().flatten(1)
    merged = weight.double() + scale * (delta.T if transposed else delta).reshape(weight.shape)
    return merged if weight.dtype == torch.float64 else merged.float()
)"};
}

Tensor run(const op::Scale& scale, const Inputs& inputs)
{
    const Tensor scales = inputs[1]->dtype() == DType::U8 ? powersOfTwo(inputs[1]) : inputs[1];
    if (!isFloat(scales->dtype())) {
        unfit(fmt::format("its scales are {}, and not floats", shortName(inputs[1]->dtype())));
    }
    Shape grid = inputs[0]->shape();
    for (size_t dim = 0; dim < grid.size(); ++dim) {
        grid[dim] = dividedUp(grid[dim], scale.block[dim]);
    }
    Shape given = inputs[1]->count() == 1 ? Shape() : inputs[1]->shape();
    given.resize(std::max(given.size(), grid.size()), 1);
    if (given != grid) {
        unfit(fmt::format("blocks of {} need {} scales, and there are {}", shapeText(scale.block), shapeText(grid),
                          shapeText(inputs[1]->shape())));
    }
    return blockScaled(inputs[0], reshaped(scales, grid), scale.block);
}

TorchCode torchCode(const op::Scale& scale)
{
    return {fmt::format("dequantize($0, $1, block={})", pythonTuple(scale.block)),
            R"(def dequantize(weight, scales, block):
    if scales.dtype == torch.uint8:
        scales = 2.0 ** (scales.double() - 127)
    scales = scales.double().reshape([-(-length // size) for length, size in zip(weight.shape, block)])
    for dim, size in enumerate(block):
        if scales.shape[dim] > 1:
            scales = scales.repeat_interleave(size, dim).narrow(dim, 0, weight.shape[dim])
    return (weight.double() * scales).float()
)"};
}

Tensor run(const op::Custom& custom, const Inputs& inputs)
{
    return custom.perform(inputs);
}

TorchCode torchCode(const op::Custom& custom)
{
    return custom.code;
}

} // namespace

Tensor perform(const Operation& operation, const std::vector<Tensor>& inputs)
{
    return std::visit([&inputs](const auto& each) { return run(each, inputs); }, operation);
}

TorchCode torchCodeOf(const Operation& operation)
{
    return std::visit([](const auto& each) { return torchCode(each); }, operation);
}

std::string_view schemeOf(const Operation& operation)
{
    if (const auto* custom = std::get_if<op::Custom>(&operation)) {
        return custom->scheme;
    }
    return std::holds_alternative<op::Scale>(operation)     ? "float8"
           : std::holds_alternative<op::AddLora>(operation) ? "LoRA"
                                                            : "";
}

size_t dimensionOf(int64_t dim, size_t rank)
{
    const auto count = static_cast<int64_t>(rank);
    if (dim < -count || dim >= count) {
        unfit(fmt::format("it has no dimension {}", dim));
    }
    return dim < 0 ? dim + count : dim;
}

void requireWideFloat(const Recipe& tensor)
{
    if (!isFloat(tensor.dtype()) || isFloat8(tensor.dtype())) {
        unfit(fmt::format("a tensor is {}, and {}", shortName(tensor.dtype()),
                          isFloat8(tensor.dtype()) || tensor.dtype() == DType::I8 || tensor.dtype() == DType::U8
                              ? "must be dequantized first"
                              : "not a float"));
    }
}

std::string pythonTuple(const Shape& values)
{
    return fmt::format("({}{})", fmt::join(values, ", "), values.size() == 1 ? "," : "");
}

void unfit(std::string why)
{
    throw Error(ErrorKind::BadRules, {}, std::move(why));
}

} // namespace ckptscope
