#pragma once

#include "core/tensor/node.h"

/// Makes one tree of those that each rank saved.
namespace ckptscope {

struct RanksFound {
    bool areAllRead = false;
    /// Which files are lost, or else which were used.
    std::string note;
};

/// Whether a tree has a rank's share of a DTensor or a ShardedTensor.
bool holdsShards(const Node& tree);

/// Shares are joined, and other tensors must be replicas. What is neither is unreadable.
Node mergeRankTrees(const std::vector<const Node*>& trees, const RanksFound& found);

} // namespace ckptscope
