#include "core/tensor/checkpoint.h"

#include "core/io/arena_map.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/tensor/undecoded.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ckptscope {

Checkpoint::Checkpoint(std::shared_ptr<const Contents> contents, const std::optional<std::string>& root)
    : m_contents(std::move(contents)),
      m_rootCandidates(findRootCandidates(m_contents->tree)),
      m_warnings(m_contents->warnings)
{
    const Place place = resolveRoot(root);
    m_root = place.path;
    if (place.node->is(Node::Kind::Tensor)) {
        m_weights.push_back({"tensor", place.node->tensor});
    }
    m_weights.reserve(place.node->children.size());
    if (!root && isMadeOfTensors(*place.node)) {
        m_weights.push_back({"tensor", undecodedTensor(*place.node)});
    } else {
        collect(*place.node, {});
    }
    if (root && m_weights.empty() && !m_root.empty()) {
        throw Error(ErrorKind::BadArgument, path(), fmt::format("there are no tensors under '{}'", m_root),
                    Remedy::ListEverything);
    }

    requireWithinLimits();

    ArenaSet<const Recipe*> seen(m_weights.size());
    for (const NamedTensor& weight : m_weights) {
        m_parameters += seen.insert(weight.tensor.get()).second ? weight.tensor->count() : 0;
    }
    if (!m_arrays.empty()) {
        m_warnings.push_back("numpy arrays are not taken as weights: " + listSome(m_arrays, 3));
    }
    if (const auto leftOut = tensorsLeftOut(m_contents->tree, *place.node); !leftOut.empty()) {
        m_warnings.push_back(fmt::format(
            "{} not among the weights, being outside the root or inside an object: {}",
            counted(std::ssize(leftOut), "tensor") + (leftOut.size() == 1 ? " is" : " are"), listSome(leftOut, 3)));
    }
}

void Checkpoint::requireWithinLimits() const
{
    if (std::ssize(m_weights) > limits::keys) {
        throw overLimit(path(), fmt::format("it has more than {} keys", limits::keys));
    }
    int64_t elements = 0;
    for (const auto& [key, tensor] : m_weights) {
        if (!limits::admitKey(key)) {
            throw overLimit(path(), fmt::format("it has a key of more than {} bytes or {} segments", limits::keyBytes,
                                                limits::keySegments));
        }
        elements += tensor->count();
    }
    if (elements > limits::checkpointElements) {
        throw overLimit(path(), "its tensors have more than 2^50 elements in all");
    }
}

Place Checkpoint::resolveRoot(const std::optional<std::string>& root) const
{
    if (const auto& known = m_contents->weightsRoot; known && !root) {
        return {findNode(m_contents->tree, *known), *known};
    }
    if (!root) {
        return findWeightsRoot(m_contents->tree);
    }
    const std::string wanted = *root == "." ? "" : *root;
    if (const Node* node = findNode(m_contents->tree, wanted)) {
        return {node, wanted};
    }
    std::vector<std::string> names;
    std::ranges::transform(m_rootCandidates, std::back_inserter(names),
                           [](const RootCandidate& candidate) { return "'" + rootName(candidate.path) + "'"; });
    throw Error(ErrorKind::BadArgument, path(), fmt::format("it has no entry '{}' to take as the root", wanted),
                fmt::format("The roots on offer are {}; a prefix inside the keys is removed by a map rule instead",
                            listSome(names, 10)));
}

void Checkpoint::collect(const Node& node, const std::string& path)
{
    const bool hasTensors = std::ranges::count(node.children, Node::Kind::Tensor, &Node::kind) > 0;
    const auto isUndecoded = hasTensors && !isOptimizerState(node) ? isUndecodedBesideTensors : isUndecodedWeight;
    for (const Node& child : node.children) {
        std::string key = joinPath(path, child.name);
        if (isExtraState(key)) {
            m_extraState.push_back({std::move(key), child.tensor, m_weights.size()});
        } else if (child.is(Node::Kind::Tensor)) {
            m_weights.push_back({std::move(key), child.tensor});
        } else if (child.isContainer()) {
            const size_t before = m_weights.size();
            collect(child, key);
            if (m_weights.size() > before && !node.is(Node::Kind::List) && isOptimizerState(child)) {
                m_warnings.push_back(fmt::format(
                    "'{}' is optimizer state, yet counts as weights under this root; choose another root, or drop it",
                    key));
            }
        } else if (isUndecoded(child) || isMadeOfTensors(child)) {
            m_weights.push_back({std::move(key), undecodedTensor(child)});
        } else if (child.is(Node::Kind::Array)) {
            m_arrays.push_back(std::move(key));
        }
    }
}

CheckpointPtr Checkpoint::withRoot(const std::string& root) const
{
    if (!m_contents->lacksWeights) {
        return std::make_shared<Checkpoint>(m_contents, root);
    }
    Contents whole = *m_contents;
    for (const auto& [key, tensor] : base().weights()) {
        whole.tree.children.push_back(tensorNode(key, tensor));
    }
    whole.lacksWeights = false;
    return taking(std::move(whole), root);
}

CheckpointPtr Checkpoint::taking(Contents contents, const std::optional<std::string>& root)
{
    const auto own = std::make_shared<Contents>(std::move(contents));
    auto checkpoint = std::make_shared<Checkpoint>(own, root);
    std::vector<Node>& nodes = own->tree.children;
    const bool isFlat = own->tree.is(Node::Kind::Dict) && checkpoint->m_root.empty() &&
                        checkpoint->m_extraState.empty() &&
                        std::ranges::count(nodes, Node::Kind::Tensor, &Node::kind) == std::ssize(checkpoint->m_weights);
    if (isFlat) {
        std::vector<Node> others;
        auto weight = checkpoint->m_weights.begin();
        for (Node& node : nodes) {
            if (node.is(Node::Kind::Tensor)) {
                // The keys were copied side by side, so freeing those leaves one large gap and not many small ones.
                std::swap((weight++)->key, node.name);
            } else {
                others.push_back(std::move(node));
            }
        }
        nodes = std::move(others);
        own->lacksWeights = true;
    }
    return checkpoint;
}

CheckpointPtr Checkpoint::combined(const CheckpointPtr& base, std::vector<AddedSource> added)
{
    const CheckpointPtr& alone = base->m_base ? base->m_base : base;
    if (added.empty()) {
        return alone;
    }
    auto all = std::make_shared<Checkpoint>(*alone);
    for (auto& [scope, checkpoint, firstWeight] : added) {
        firstWeight = all->m_weights.size();
        for (const auto& [key, tensor] : checkpoint->weights()) {
            all->m_weights.push_back({joinPath(scope, key), tensor});
        }
        all->m_parameters += checkpoint->parameters();
        for (const std::string& warning : checkpoint->warnings()) {
            if (checkpoint->m_contents != alone->m_contents && std::ranges::count(alone->warnings(), warning) == 0) {
                all->m_warnings.push_back(fmt::format("In {}: {}", scope, warning));
            }
        }
    }
    all->requireWithinLimits();
    all->m_base = alone;
    all->m_added = std::move(added);
    return all;
}

const AddedSource* Checkpoint::sourceOf(size_t weight) const
{
    const auto next = std::ranges::upper_bound(m_added, weight, {}, &AddedSource::firstWeight);
    return next == m_added.begin() ? nullptr : &*std::prev(next);
}

std::vector<std::vector<std::string>> Checkpoint::ties() const
{
    std::vector<std::vector<std::string>> groups;
    std::unordered_map<const Recipe*, size_t> groupOf;
    for (const NamedTensor& weight : m_weights) {
        const auto [entry, isNew] = groupOf.emplace(weight.tensor.get(), groups.size());
        (isNew ? groups.emplace_back() : groups[entry->second]).push_back(weight.key);
    }
    std::erase_if(groups, [](const auto& group) { return group.size() < 2; });
    return groups;
}

bool Checkpoint::hasValues() const
{
    return std::ranges::any_of(m_weights,
                               [](const NamedTensor& weight) { return weight.tensor->presence() == Presence::Stored; });
}

std::string rootName(const std::string& path)
{
    return path.empty() ? "." : path;
}

} // namespace ckptscope
