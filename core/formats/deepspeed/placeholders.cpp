#include "core/formats/deepspeed/placeholders.h"

#include <algorithm>

namespace ckptscope::deepspeed {

bool isPlaceholder(const Recipe& tensor)
{
    return tensor.shape() == Shape{0} && isFloat(tensor.dtype());
}

Tensor notSaved(const Recipe& placeholder)
{
    return absentTensor(placeholder.dtype(), placeholder.shape(), Presence::NotSaved,
                        "it is a ZeRO-3 placeholder, whose values were spread over the ranks");
}

void markPlaceholders(Node& tree)
{
    const auto isEmpty = [](const Node& node) { return node.tensor && isPlaceholder(*node.tensor); };
    const bool isFromStage3 = std::ranges::any_of(tree.children, [&](const Node& node) {
        const std::string_view leaf = lastSegment(node.name);
        return isEmpty(node) && (leaf == "weight" || leaf == "bias");
    });
    for (Node& child : tree.children) {
        if (isFromStage3 && isEmpty(child)) {
            child.tensor = notSaved(*child.tensor);
        }
        markPlaceholders(child);
    }
}

} // namespace ckptscope::deepspeed
