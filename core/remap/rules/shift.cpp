// shift.

#include "core/remap/rules/transform.h"
#include "core/tensor/arithmetic.h"
#include "core/tensor/pieces.h"

#include <fmt/format.h>

namespace ckptscope::apply {
namespace {

struct Shift {
    int64_t rows = 0;
    int64_t dim = 0;
};

void shiftRows(const Shift& shift, MatchedTensor& tensor)
{
    const size_t dim = tensor.dim(shift.dim);
    Shape shape = tensor.shape();
    shape[dim] += shift.rows;
    if (shape[dim] <= 0) {
        unfit(fmt::format("it has only {} rows", tensor.shape()[dim]));
    }
    if (shift.rows < 0) {
        return tensor.change(op::Cut{dim, -shift.rows, shape[dim]});
    }
    const auto perform = [dim, rows = shift.rows](const std::vector<Tensor>& inputs) {
        Shape front = inputs[0]->shape();
        front[dim] = rows;
        return concatenated({zeros(inputs[0]->dtype(), front), inputs[0]}, dim);
    };
    tensor.change(op::Custom{{shape},
                             {fmt::format("shift($0, {}, {})", dim, shift.rows), R"(def shift(tensor, dim, rows):
    shape = [rows if each == dim else length for each, length in enumerate(tensor.shape)]
    return torch.cat([tensor.new_zeros(shape), tensor], dim)
)"},
                             perform,
                             inlineJson({{"rule", "shift"}, {"rows", -shift.rows}, {"dim", shift.dim}}),
                             true});
}

} // namespace

RuleKind shiftKind()
{
    return transformKind({
        .name = "shift",
        .summary = "add or remove rows at the front",
        .help = "RoBERTa, BART and OPT count positions from 2, where BERT counts from 0. New rows hold zeros.",
        .menuText = "Shift Rows…",
        .blank = customRule<Shift>(),
        .fields = {field(&Shift::rows, {"rows", Type::Whole, "&Rows", "2 adds two, and -2 removes two"}),
                   dimField(&Shift::dim)},
        .describe = [](const Shift& shift) { return fmt::format(" by {}{}", shift.rows, alongText(shift.dim)); },
        .check = [](const Shift& shift) { require(shift.rows != 0, "it needs the number of rows"); },
        .change = shiftRows,
    });
}

} // namespace ckptscope::apply
