#include "core/remap/rules/terms.h"

#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/tensor/arithmetic.h"
#include "core/tensor/transforms.h"
#include "core/text/strings.h"

#include <fmt/args.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace ckptscope::terms {
namespace {

constexpr std::string_view decodingDefinitions = R"(def unpack(words, bits, length, order):
    """The codes along the last dimension. `order` says where each lies among its neighbours."""
    places = torch.arange(8, dtype=torch.uint8)
    stream = (words.contiguous().view(torch.uint8).unsqueeze(-1) >> places & 1).flatten(-2)
    stream = stream[..., : stream.shape[-1] // bits * bits].unflatten(-1, (-1, bits))
    codes = (stream << places[:bits]).sum(-1, dtype=torch.uint8)
    return codes.unflatten(-1, (-1, len(order)))[..., order].flatten(-2)[..., :length]


def decode(codes, scales, zeros, block):
    def spread(values):
        values = values.float().reshape([-(-length // size) for length, size in zip(codes.shape, block)])
        for dim, size in enumerate(block):
            if values.shape[dim] > 1:
                values = values.repeat_interleave(size, dim).narrow(dim, 0, codes.shape[dim])
        return values

    return (codes.float() - (0 if zeros is None else spread(zeros))) * spread(scales)
)";

Term matrixOf(const Term& term)
{
    requireWideFloat(*term.tensor);
    if (term.shape().size() < 2 || term.tensor->count() == 0) {
        unfit(fmt::format("a factor of shape {} is no matrix", shapeText(term.shape())));
    }
    return reshaped(term, {term.shape()[0], term.tensor->count() / term.shape()[0]});
}

} // namespace

Term Derivation::of(const Item& item)
{
    if (std::ranges::count(m_inputs, &item) == 0) {
        m_inputs.push_back(&item);
    }
    return {item.tensor, fmt::format("${}", std::ranges::find(m_inputs, &item) - m_inputs.begin())};
}

Item Derivation::finish(apply::WorkingSet& working, std::string key, const Term& weight, std::string scheme) const
{
    op::Custom operation{{weight.shape()},
                         {weight.python, contains(weight.python, "decode(") ? decodingDefinitions : ""},
                         [tensor = weight.tensor](const auto& /*inputs*/) { return tensor; }};
    operation.scheme = std::move(scheme);
    return working.derived(m_inputs, std::move(key), operation);
}

Term reshaped(const Term& term, const Shape& shape)
{
    return shape == term.shape() ? term
                                 : Term{perform(op::Reshape{shape}, {term.tensor}),
                                        fmt::format("{}.reshape({})", term.python, pythonTuple(shape))};
}

Term permuted(const Term& term, const Shape& order)
{
    if (term.shape().size() != order.size()) {
        unfit(fmt::format("a tensor is {}, where {} dimensions are needed", shapeText(term.shape()), order.size()));
    }
    return {ckptscope::permuted(term.tensor, order), fmt::format("{}.permute{}", term.python, pythonTuple(order))};
}

Term computed(const std::vector<Term>& terms, const std::string& python, Formula formula)
{
    std::vector<Tensor> tensors;
    fmt::dynamic_format_arg_store<fmt::format_context> operands;
    for (const Term& term : terms) {
        tensors.push_back(term.tensor);
        operands.push_back(term.python + ".double()");
    }
    const Tensor result = ckptscope::computed(tensors, std::move(formula));
    return {result,
            fmt::format("({}){}", fmt::vformat(python, operands), result->dtype() == DType::F64 ? "" : ".float()")};
}

Term normsOf(const Term& term, size_t dim)
{
    Shape others;
    for (int64_t other = 0; other < std::ssize(term.shape()); ++other) {
        if (std::cmp_not_equal(other, dim)) {
            others.push_back(other);
        }
    }
    return {ckptscope::normsOf(term.tensor, dim),
            fmt::format("{}.double().square().sum({}, keepdim=True).sqrt()", term.python, pythonTuple(others))};
}

Term productOf(const Term& left, const Term& right)
{
    const Term first = matrixOf(left);
    const Term second = matrixOf(right);
    if (first.shape()[1] != second.shape()[0]) {
        unfit(fmt::format("factors of {} and {} do not fit each other", shapeText(left.shape()),
                          shapeText(right.shape())));
    }
    return {withProduct(zeros(DType::F64, {first.shape()[0], second.shape()[1]}), first.tensor, second.tensor, 1),
            fmt::format("({}.double() @ {}.double())", first.python, second.python)};
}

Term unpacked(const Term& words, int bits, int64_t length, kernels::BitOrder order)
{
    const int64_t wordBits = 8 * sizeOf(words.dtype());
    if (words.shape().empty() || length < 1 || length > limits::tensorElements ||
        dividedUp(length * bits, wordBits) != words.shape().back()) {
        unfit(fmt::format("{} {} is not the size of rows of {} codes of {} bits", shapeText(words.shape()),
                          shortName(words.dtype()), length, bits));
    }
    const char* places = order == kernels::BitOrder::LowFirst    ? "[0]"
                         : order == kernels::BitOrder::HighFirst ? "[1, 0]"
                                                                 : "[0, 4, 1, 5, 2, 6, 3, 7]";
    return {ckptscope::unpacked(words.tensor, bits, length, order),
            fmt::format("unpack({}, {}, {}, {})", words.python, bits, length, places)};
}

Term transposed(const Term& term)
{
    if (term.shape().size() < 2 || term.tensor->count() == 0) {
        unfit(fmt::format("a tensor of shape {} is no matrix", shapeText(term.shape())));
    }
    return {transposedInBands(term.tensor), term.python + ".mT"};
}

Term unpackedAndTransposed(const Term& words, int64_t length, kernels::BitOrder order)
{
    const std::string python = unpacked(words, 4, length, order).python + ".mT";
    if (length % 8 != 0) {
        unfit(fmt::format("its {} codes do not fill whole words", length));
    }
    return {unpackedRows(transposedInBands(words.dtype() == DType::U8 ? wordsOf(words.tensor) : words.tensor), order),
            python};
}

Term lookedUp(const Term& codes, const Term& values)
{
    return {ckptscope::lookedUp(codes.tensor, values.tensor),
            fmt::format("{}.float()[{}.long()]", values.python, codes.python)};
}

Term table(std::span<const float> values)
{
    return {tableOf(values), fmt::format("torch.tensor([{:#}])", fmt::join(values, ", "))};
}

Term powersOfTwo(const Term& exponents)
{
    requireType(exponents, DType::U8, exponents.shape().size(), "its scales");
    return {ckptscope::powersOfTwo(exponents.tensor), fmt::format("(2.0 ** ({}.double() - 127))", exponents.python)};
}

Term pickedColumns(const Term& matrix, const Term& columns)
{
    requireType(columns, DType::I32, 1, "the groups of its columns");
    return {ckptscope::pickedColumns(matrix.tensor, columns.tensor),
            fmt::format("{}[:, {}.long()]", matrix.python, columns.python)};
}

Term decodedByBlocks(const Term& codes, const Term& scales, const Term& zeros, const Shape& block)
{
    return {ckptscope::decodedByBlocks(codes.tensor, scales.tensor, zeros.tensor, block),
            fmt::format("decode({}, {}, {}, {})", codes.python, scales.python, zeros ? zeros.python : "None",
                        pythonTuple(block))};
}

Term roundedTo(const Term& term, DType dtype)
{
    const Tensor rounded = ckptscope::roundedTo(term.tensor, dtype);
    return rounded == term.tensor ? term
                                  : Term{rounded, fmt::format("{}.to(torch.{})", term.python, infoOf(dtype).torchName)};
}

void requireType(const Term& term, DType dtype, size_t rank, std::string_view what)
{
    if (term.dtype() != dtype || term.shape().size() != rank || term.tensor->count() == 0) {
        unfit(fmt::format("{} are {} {}, where {} of rank {} is needed", what, shapeText(term.shape()),
                          shortName(term.dtype()), shortName(dtype), rank));
    }
}

} // namespace ckptscope::terms
