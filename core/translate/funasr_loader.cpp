#include "core/translate/funasr_loader.h"

#include "core/io/error.h"

#include <fmt/format.h>

#include <unordered_set>

namespace ckptscope {
namespace {

[[noreturn]] void refuseCheckpoint(const Checkpoint& checkpoint, const std::string& why)
{
    throw Error(ErrorKind::Refused, checkpoint.path(), "FunASR would not load the same weights from it: " + why,
                "Export a converted checkpoint, and give that to FunASR");
}

/// FunASR steps into each of these that is there, once and in this order, whatever it holds.
Place unwrappedAsByFunAsr(const Node& top)
{
    Place place{&top, {}};
    for (const std::string_view wrapper : {"state_dict", "model_state_dict", "model"}) {
        if (const Node* child = place.node->is(Node::Kind::Dict) ? place.node->child(wrapper) : nullptr) {
            place = {child, joinPath(place.path, wrapper)};
        }
    }
    return place;
}

std::string placeText(const std::string& path)
{
    return path.empty() ? "the top level" : fmt::format("'{}'", path);
}

} // namespace

void requireFunAsrFindsSources(const Plan& plan)
{
    const Checkpoint& checkpoint = *plan.checkpoint;
    const Place root = unwrappedAsByFunAsr(checkpoint.contents().tree);
    if (root.path != checkpoint.root()) {
        refuseCheckpoint(checkpoint, fmt::format("it takes them from {}, and the root here is {}", placeText(root.path),
                                                 placeText(checkpoint.root())));
    }
    if (!root.node->is(Node::Kind::Dict)) {
        refuseCheckpoint(checkpoint, fmt::format("it needs a dict, which {} is not", placeText(root.path)));
    }
    std::unordered_set<std::string_view> flatKeys;
    for (const Node& child : root.node->children) {
        if (child.is(Node::Kind::Tensor) && child.nameKind == Node::Kind::String) {
            flatKeys.insert(child.name);
        }
    }
    Provenance provenance;
    for (const Target& target : plan.targets) {
        if (target.status != Status::Matched || target.sources.empty()) {
            continue;
        }
        const auto& [key, tensor] = checkpoint.weights()[target.sources[0]];
        if (!flatKeys.contains(key)) {
            refuseCheckpoint(checkpoint, fmt::format("it looks for plain keys only, and '{}' is not one", key));
        }
        if (target.expected->hasShape() && target.expected->shape() != tensor->shape()) {
            refuseCheckpoint(checkpoint, fmt::format("it skips '{}', which is {} where the model has {}", key,
                                                     shapeText(tensor->shape()), shapeText(target.expected->shape())));
        }
        tensor->trace(provenance);
    }
    if (provenance.files.size() > 1) {
        refuseCheckpoint(checkpoint,
                         fmt::format("it reads one file, and the weights lie in {}", provenance.files.size()));
    }
}

} // namespace ckptscope
