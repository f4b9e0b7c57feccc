#pragma once

#include "core/tensor/key_tree.h"

namespace ckptscope::gui {

/// "layers.{0-3}.mlp" for rows that differ only in numbered segments. Unset unless that names just these rows.
std::optional<std::string> foldedPath(const KeyTree& tree, const std::vector<int>& rows, bool escaped = false);

} // namespace ckptscope::gui
