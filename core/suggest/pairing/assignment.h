#pragma once

#include "core/suggest/outline/layers.h"
#include "core/suggest/outline/units.h"
#include "core/suggest/pairing/pairing.h"

namespace ckptscope::suggest {

/// Two units that are taken to be the same, and how sure that is.
struct Match {
    Unit from{};
    Unit to{};
    Change change = Change::None;
    double nameScore = 0;
    /// Their shapes or their names leave no other choice.
    bool isClear = false;
    /// They lie in layers that were paired.
    bool isInLayer = false;
};

/// Which module of the other side each module goes with, as far as is known.
struct Partners {
    std::vector<std::optional<size_t>> ofSource;
    std::vector<std::optional<size_t>> ofTarget;
};

/// Pairs modules of a region by their shapes, their names, their order and their neighbours, and notes them in
/// `partners`. Where those do not single out a partner, it abstains. `mayPair` takes a module of each side.
std::vector<Match> assignModules(const Outline& from, const Outline& to, const Region& region, Partners& partners,
                                 const std::function<bool(size_t, size_t)>& mayPair);

} // namespace ckptscope::suggest
