#include "core/tensor/roots.h"

#include "core/tensor/undecoded.h"

#include <algorithm>

namespace ckptscope {
namespace {

using Kind = Node::Kind;

/// Whether it is a tensor, or holds one in plain containers, that is no optimizer state and has `minDims` or more.
bool holdsTensors(const Node& node, size_t minDims = 0)
{
    if (node.is(Kind::Tensor)) {
        return node.tensor->shape().size() >= minDims || node.tensor->dtype() == DType::Unknown;
    }
    if (!node.isContainer()) {
        return isUndecodedWeight(node) && holdsAnyTensor(node);
    }
    return !isOptimizerState(node) &&
           std::ranges::any_of(node.children, [minDims](const Node& child) { return holdsTensors(child, minDims); });
}

bool hidesTensors(const Node& node)
{
    return node.is(Kind::Tensor) || (!isOptimizerState(node) && std::ranges::any_of(node.children, hidesTensors));
}

template <typename Predicate>
const Node* onlyChild(const Node& node, Predicate predicate)
{
    return std::ranges::count_if(node.children, predicate) == 1 ? &*std::ranges::find_if(node.children, predicate)
                                                                : nullptr;
}

const Node* nextTowardsWeights(const Node& node)
{
    if (!node.is(Kind::Dict) && !node.is(Kind::Object) && !node.is(Kind::List)) {
        return nullptr;
    }
    for (const std::string_view wrapper : {"state_dict", "model_state_dict", "model", "module"}) {
        const Node* child = node.child(wrapper);
        if (child && child->isContainer() && holdsTensors(*child)) {
            return child;
        }
    }
    const auto isDict = [](const Node& child) { return child.is(Kind::Dict) || child.is(Kind::Module); };
    if (std::ranges::any_of(node.children,
                            [&](const Node& child) { return !isDict(child) && holdsTensors(child, 1); })) {
        return nullptr;
    }
    if (std::ranges::any_of(node.children, [](const Node& child) { return holdsTensors(child); })) {
        return onlyChild(node, [&](const Node& child) { return isDict(child) && holdsTensors(child); });
    }
    // With no tensor in plain sight, the weights may be inside an object, such as a trainer.
    const Node* holder = onlyChild(node, hidesTensors);
    return holder && isMadeOfTensors(*holder) ? nullptr : holder;
}

void tally(const Node& node, RootCandidate& candidate)
{
    for (const Node& child : node.children) {
        if (isExtraState(child.name)) {
            continue;
        }
        if (child.is(Kind::Tensor)) {
            ++candidate.tensors;
            candidate.parameters += child.tensor->count();
        } else if (child.isContainer()) {
            tally(child, candidate);
        }
    }
}

void collectCandidates(const Node& node, const std::string& path, std::vector<RootCandidate>& candidates)
{
    if (isOptimizerState(node)) {
        return;
    }
    const bool holdsWeights = node.is(Kind::Module) || std::ranges::any_of(node.children, [](const Node& child) {
                                  return !child.isContainer() && holdsTensors(child, 1);
                              });
    if (holdsWeights) {
        candidates.push_back({path});
        tally(node, candidates.back());
    }
    for (const Node& child : node.children) {
        if (!node.is(Kind::Module) && !child.children.empty() && !isExtraState(child.name) &&
            !isUndecodedWeight(child)) {
            collectCandidates(child, joinPath(path, child.name), candidates);
        }
    }
}

void collectLeftOut(const Node& node, const std::string& path, const Node& root, bool isWeight,
                    std::vector<std::string>& paths)
{
    isWeight = &node == &root || (isWeight && !node.is(Kind::Object));
    if (node.is(Kind::Tensor) && !isWeight) {
        paths.push_back(path);
    }
    if (node.children.empty() || isOptimizerState(node)) {
        return;
    }
    for (const Node& child : node.children) {
        if (!(isWeight && (child.is(Kind::Tensor) || isUndecodedWeight(child))) && !isExtraState(child.name)) {
            collectLeftOut(child, joinPath(path, child.name), root, isWeight, paths);
        }
    }
}

} // namespace

Place findWeightsRoot(const Node& top)
{
    Place place{&top, {}};
    while (const Node* next = nextTowardsWeights(*place.node)) {
        place = {next, joinPath(place.path, next->name)};
    }
    return place;
}

std::vector<RootCandidate> findRootCandidates(const Node& top)
{
    std::vector<RootCandidate> candidates;
    collectCandidates(top, {}, candidates);
    // The automatic choice may span several of them, as with a generator beside a discriminator.
    if (const Place chosen = findWeightsRoot(top);
        std::ranges::find(candidates, chosen.path, &RootCandidate::path) == candidates.end()) {
        candidates.insert(candidates.begin(), {chosen.path});
        tally(*chosen.node, candidates.front());
    }
    return candidates;
}

std::vector<std::string> tensorsLeftOut(const Node& top, const Node& root)
{
    std::vector<std::string> paths;
    collectLeftOut(top, {}, root, false, paths);
    return paths;
}

bool isOptimizerState(const Node& node)
{
    if (node.is(Kind::List)) {
        return !node.children.empty() && std::ranges::all_of(node.children, isOptimizerState);
    }
    // torchtitan and others flatten it: "state.layers.0.weight.exp_avg".
    const auto has = [&node](std::string_view part) {
        return std::ranges::any_of(node.children, [part](const Node& child) { return isWithin(child.name, part); });
    };
    return node.name.starts_with("optim") ? has("state") : node.child("state") && node.child("param_groups");
}

bool isExtraState(std::string_view key)
{
    return key == "_extra_state" || key.ends_with("._extra_state");
}

} // namespace ckptscope
