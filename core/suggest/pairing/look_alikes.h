#pragma once

#include "core/suggest/pairing/assignment.h"

namespace ckptscope::suggest {

/// Takes `isClear` from each of a region's matches that a module of the same shape could stand in for, whether that
/// module is free or not. Order alone, and being left over, single out nothing. `partners` has the matches too.
void doubtLookAlikes(const Outline& from, const Outline& to, const Region& region, const Partners& partners,
                     std::span<Match> matches);

} // namespace ckptscope::suggest
