#pragma once

#include "app/gui/compare/key_tree_view.h"

/// Moving about in the two trees.
namespace ckptscope::gui {

enum class Stop {
    Problem,
    /// Also what is excluded, and what a rule has fixed.
    Difference,
};

/// The shown key that follows `row` (which may be none), or precedes it. It goes through the model's keys, then
/// through those of the checkpoint that feed none, and then around again.
std::optional<std::pair<Side, int>> nextStop(const PerSide<KeyTreeView*>& views, Side side, int row, Stop stop,
                                             bool backwards);

/// Scrolls `follower` so that partners meet in the middle, or nearer to an edge towards that end of the list.
void followScrolling(const KeyTreeView& leader, KeyTreeView& follower);

} // namespace ckptscope::gui
