#pragma once

#include "core/suggest/outline/outline.h"

#include <functional>

namespace ckptscope::suggest {

/// A scope of the checkpoint and one of the model that hold the same.
struct Region {
    size_t from = 0;
    size_t to = 0;
    /// Paired on less than equal shapes and numbers of layers.
    bool isDoubtful = false;
};

/// For a module of the checkpoint, the module of the model that it is already known to feed.
using KnownPartner = std::function<std::optional<size_t>(size_t)>;

/// The largest layers, and scopes of layers, that correspond within a region.
std::vector<Region> pairLayers(const Outline& from, const Outline& to, const Region& region,
                               const KnownPartner& partnerOf);

} // namespace ckptscope::suggest
