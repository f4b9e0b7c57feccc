#include "core/formats/deepspeed/placeholders.h"

#include "core/tensor/fold.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <algorithm>
#include <unordered_set>

namespace ckptscope::deepspeed {
namespace {

bool isEmptyVector(const Node& node)
{
    return node.tensor && node.tensor->presence() == Presence::Stored && isPlaceholder(*node.tensor);
}

/// The empty weights of a dict, but for e3nn's, which are real and have an `output_mask` beside them.
std::vector<std::string> suspectWeights(const Node& dict)
{
    std::vector<std::string> keys;
    std::unordered_set<std::string_view> masked;
    for (const Node& child : dict.children) {
        if (isEmptyVector(child) && lastSegment(child.name) == "weight") {
            keys.push_back(child.name);
        } else if (child.name.ends_with("output_mask")) {
            masked.insert(parentPath(child.name));
        }
    }
    std::erase_if(keys, [&masked](const std::string& key) { return masked.contains(parentPath(key)); });
    return keys;
}

/// ZeRO-3 empties every parameter but the small ones that it keeps gathered: norms, biases and LoRA's factors.
bool isFromStage3(const Node& dict)
{
    const auto isWholeMatrix = [](const Node& child) {
        return child.tensor && child.tensor->shape().size() > 1 && lastSegment(child.name) == "weight" &&
               !contains(child.name, "lora");
    };
    const auto suspects = std::ssize(suspectWeights(dict));
    return suspects > 0 && suspects > std::ranges::count_if(dict.children, isWholeMatrix);
}

} // namespace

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
    const bool marks = isFromStage3(tree);
    for (Node& child : tree.children) {
        if (marks && isEmptyVector(child)) {
            child.tensor = notSaved(*child.tensor);
        }
        markPlaceholders(child);
    }
}

std::optional<std::string> doubtAboutEmptyWeights(const Node& tree)
{
    if (const auto keys = suspectWeights(tree); !keys.empty()) {
        return "These weights have the shape [0], and are kept so. If ZeRO-3 trained them, they are placeholders, and "
               "the values are in its own checkpoint: " +
               listSome(foldedNames(keys));
    }
    for (const Node& child : tree.children) {
        if (auto doubt = child.children.empty() ? std::nullopt : doubtAboutEmptyWeights(child)) {
            return doubt;
        }
    }
    return std::nullopt;
}

} // namespace ckptscope::deepspeed
