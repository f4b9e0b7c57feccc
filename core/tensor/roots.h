#pragma once

#include "core/tensor/node.h"

namespace ckptscope {

/// A place in the tree whose tensors could be taken as the weights.
struct RootCandidate {
    /// Dotted; empty for the top.
    std::string path;
    int64_t tensors = 0;
    int64_t parameters = 0;
};

/// A node and the dotted path to it.
struct Place {
    const Node* node = nullptr;
    std::string path;
};

/// Follows the usual wrappers, or else the only dict of tensors, for as long as there is one.
Place findWeightsRoot(const Node& top);

/// Every place worth offering as a root: EMA copies, a generator and a discriminator. Not optimizer state.
std::vector<RootCandidate> findRootCandidates(const Node& top);

/// The paths of the tensors, other than optimizer state, that are not weights when `root` is the root.
std::vector<std::string> tensorsLeftOut(const Node& top, const Node& root);

bool isOptimizerState(const Node& node);
/// Whether a key names what a module's `get_extra_state` returned.
bool isExtraState(std::string_view key);

} // namespace ckptscope
