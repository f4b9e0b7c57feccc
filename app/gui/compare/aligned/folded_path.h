#pragma once

#include "core/tensor/key_tree.h"

namespace ckptscope::gui {

struct FoldedPath {
    /// "layers.{0-3}.mlp", and the same as a pattern with no anchors.
    std::string name;
    std::string pattern;
};

/// For rows that differ only in numbered segments. Unset unless that names just these rows.
std::optional<FoldedPath> foldedPath(const KeyTree& tree, const std::vector<int>& rows);

} // namespace ckptscope::gui
