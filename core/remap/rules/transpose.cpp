// transpose.

#include "core/remap/rules/transform.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace ckptscope::apply {
namespace {

std::string describeTranspose(const Transpose& transpose)
{
    return transpose == Transpose()  ? ""
           : transpose.order.empty() ? fmt::format(", dims {}", fmt::join(transpose.dims, " and "))
                                     : fmt::format(", order {}", fmt::join(transpose.order, " "));
}

void checkTranspose(const Transpose& transpose)
{
    require(transpose.dims.size() == 2 && transpose.dims[0] != transpose.dims[1], "it swaps two different dimensions");
    require(transpose.order.empty() || transpose.dims == Transpose().dims, "give the dims or the order, not both");
    for (int64_t dim = 0; dim < std::ssize(transpose.order); ++dim) {
        require(std::ranges::count(transpose.order, dim) == 1, "the order must have each dimension once, from 0");
    }
}

void transposeTensor(const Transpose& transpose, MatchedTensor& tensor)
{
    const size_t rank = tensor.shape().size();
    // A pattern for a module also matches its bias.
    if (rank < 2) {
        return;
    }
    Shape order = transpose.order;
    if (order.empty()) {
        order.resize(rank);
        std::iota(order.begin(), order.end(), 0);
        std::swap(order[tensor.dim(transpose.dims[0])], order[tensor.dim(transpose.dims[1])]);
    }
    if (order.size() != rank) {
        unfit(fmt::format("it has {} dimensions, and the order has {}", rank, order.size()));
    }
    tensor.change(op::Permute{order});
}

} // namespace

RuleKind transposeKind()
{
    return transformKind({
        .name = "transpose",
        .summary = "swap or reorder dimensions",
        .help = "Biases and other vectors are left as they are.",
        .menuText = "Transpose…",
        .blank = TransformRule{.transform = Transpose()},
        .fields = {field(&Transpose::dims, {"dims", Type::Wholes, "S&wap", "0, 1"}),
                   field(&Transpose::order, {"order", Type::Wholes, "Or re&order all", "such as 3, 2, 0, 1"})},
        .describe = describeTranspose,
        .check = checkTranspose,
        .change = transposeTensor,
    });
}

} // namespace ckptscope::apply
