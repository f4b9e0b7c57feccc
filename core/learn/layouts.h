#pragma once

#include "core/learn/fit.h"

/// The ways in which one slice can lie in another. Each function gives the best that the values bear out.
namespace ckptscope::learn {

/// Untested fits of all of one slice onto all of another with as many elements, the plainest first.
std::vector<Fit> rearrangements(const Example& example, const Slice& source, const Slice& target);

/// With its dimensions reordered or reshaped.
std::optional<Fit> fitWhole(Example& example, const Slice& source, const Slice& target);
/// With its rows in another order as well.
std::optional<Fit> fitShuffled(Example& example, const Slice& source, const Slice& target);
/// The target as a part of the source. `seams` are shares of the source's rows at which other parts begin or end.
std::optional<Fit> fitCut(Example& example, const Slice& source, const Slice& target, const std::set<double>& seams);
/// The source as the part of the target that follows `before`, or as its first or only part.
std::optional<Fit> fitJoined(Example& example, const Slice& source, const Slice& target, const Fit* before);

/// What the rows hold that this fit leaves over, if a rule can make them.
std::optional<Padding> paddingBeside(Example& example, const Fit& fit);

} // namespace ckptscope::learn
