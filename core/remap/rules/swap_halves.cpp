// swap-halves.

#include "core/remap/rules/transform.h"

namespace ckptscope::apply {

RuleKind swapHalvesKind()
{
    return transformKind({
        .name = "swap-halves",
        .summary = "exchange the two halves of a dimension",
        .menuText = "Swap Halves…",
        .blank = TransformRule{.transform = SwapHalves()},
        .fields = {dimField(&SwapHalves::dim)},
        .describe = [](const SwapHalves& swap) { return alongText(swap.dim); },
        .change = [](const SwapHalves& swap,
                     MatchedTensor& tensor) { tensor.change(op::SwapHalves{tensor.dim(swap.dim)}); },
    });
}

} // namespace ckptscope::apply
