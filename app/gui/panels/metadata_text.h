#pragma once

#include "core/tensor/node.h"

namespace ckptscope::gui {

/// An entry's value on one line, or what it holds if that is too much.
std::string metadataText(const Node& node);

struct MetadataDifference {
    std::string path;
    /// Unset where a side has no such entry.
    std::optional<std::string> first;
    std::optional<std::string> second;
};

/// In the first's order, and then what only the second has. Tensors count by their shape and type alone.
std::vector<MetadataDifference> differencesBetween(const Node& first, const Node& second);

} // namespace ckptscope::gui
