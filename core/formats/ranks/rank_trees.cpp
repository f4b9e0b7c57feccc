#include "core/formats/ranks/rank_trees.h"

#include "core/formats/ranks/rank_shard.h"
#include "core/formats/ranks/replicas.h"
#include "core/formats/ranks/state_dict.h"
#include "core/tensor/unjoined.h"

#include <algorithm>

namespace ckptscope {
namespace {

const RankShard* shardIn(const Node& node)
{
    return dynamic_cast<const RankShard*>(node.tensor.get());
}

/// Without one, nothing says that a lost rank held only what the others hold.
bool recordsOtherRanks(const RankShard& shard)
{
    const auto& placements = shard.share().placements;
    return placements.empty() || std::ranges::any_of(placements, [](const auto& each) { return !each.dim; });
}

class TreeMerger {
public:
    TreeMerger(RanksFound found, bool isSharded) : m_found(std::move(found)), m_isSharded(isSharded) {}

    /// `ranks` has each rank's node at this place; `merged` starts as a copy of the first.
    void merge(Node& merged, const std::vector<const Node*>& ranks, bool isPerRank)
    {
        isPerRank = isPerRank || (m_isSharded && (isKeptPerRank(merged.name) || isExtraState(merged.name) ||
                                                  (!merged.children.empty() && isOptimizerState(merged))));
        if (merged.tensor) {
            merged.tensor = mergeTensor(merged, ranks, isPerRank);
        }
        for (size_t place = 0; place < merged.children.size(); ++place) {
            Node& child = merged.children[place];
            std::vector<const Node*> others;
            for (const Node* rank : ranks) {
                const bool inStep = place < rank->children.size() && rank->children[place].name == child.name;
                if (const Node* found = inStep ? &rank->children[place] : rank->child(child.name)) {
                    others.push_back(found);
                }
            }
            merge(child, others, isPerRank);
        }
    }

private:
    Tensor mergeTensor(const Node& node, const std::vector<const Node*>& ranks, bool isPerRank)
    {
        if (!namesFlatParameter(node.name)) {
            return mergeShardsOrCopies(node, ranks, isPerRank);
        }
        return flatParameter(shardIn(node) ? mergeShardsOrCopies(node, ranks, false)
                                           : unreadableLike(*node.tensor, "save a sharded or full state dict instead"));
    }

    Tensor mergeShardsOrCopies(const Node& node, const std::vector<const Node*>& ranks, bool isPerRank)
    {
        std::vector<const RankShard*> shards;
        for (const Node* rank : ranks) {
            if (const RankShard* shard = shardIn(*rank)) {
                shards.push_back(shard);
            }
        }
        if (!shards.empty()) {
            const Tensor whole = mergeRankShards(shards, m_found.note);
            const bool mayLackParts = !m_found.areAllRead && !recordsOtherRanks(*shards.front());
            return mayLackParts && whole->presence() == Presence::Stored ? unreadableLike(*whole, m_found.note) : whole;
        }
        if (isPerRank || node.tensor->presence() != Presence::Stored) {
            return node.tensor;
        }
        return m_isSharded || m_found.areAllRead ? mergePlain(node, ranks) : unreadableLike(*node.tensor, m_found.note);
    }

    Tensor mergePlain(const Node& node, const std::vector<const Node*>& ranks)
    {
        static const std::string whyNot = "it differs between the ranks' files, which do not record how it is split; "
                                          "to take one rank as it is, open a renamed copy of its file";
        std::vector<Tensor> copies;
        std::ranges::transform(ranks, std::back_inserter(copies), &Node::tensor);
        if (std::ranges::count(copies, nullptr) > 0) {
            return unreadableLike(*node.tensor, whyNot);
        }
        Tensor& merged = m_merged[copies];
        if (!merged) {
            merged = oneOfReplicas(copies, Likeness::Exact, whyNot);
            if (areSeenToDiffer(copies, *merged) && m_found.areAllRead && !m_isSharded) {
                merged = unjoinedSlices(copies, whyNot);
            }
        }
        return merged;
    }

    RanksFound m_found;
    bool m_isSharded;
    /// Keeps tied names tied.
    std::map<std::vector<Tensor>, Tensor> m_merged;
};

/// With pipeline stages, later ranks have keys that the first lacks.
void addOtherKeys(Node& merged, const Node& rank)
{
    for (size_t place = 0; place < rank.children.size(); ++place) {
        const Node& child = rank.children[place];
        const bool inStep = place < merged.children.size() && merged.children[place].name == child.name;
        const auto known = inStep ? merged.children.begin() + static_cast<ptrdiff_t>(place)
                                  : std::ranges::find(merged.children, child.name, &Node::name);
        if (known == merged.children.end()) {
            merged.children.push_back(child);
        } else {
            addOtherKeys(*known, child);
        }
    }
}

} // namespace

bool holdsShards(const Node& tree)
{
    return shardIn(tree) || std::ranges::any_of(tree.children, holdsShards);
}

Node mergeRankTrees(const std::vector<const Node*>& trees, const RanksFound& found)
{
    Node merged = *trees.front();
    for (const Node* tree : trees) {
        addOtherKeys(merged, *tree);
    }
    TreeMerger(found, holdsShards(merged)).merge(merged, trees, false);
    return merged;
}

} // namespace ckptscope
