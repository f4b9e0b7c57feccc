#pragma once

#include "core/suggest/fixes/renames.h"
#include "core/suggest/fixes/selectors.h"

/// The patterns that one example allows, for the caller to try out.
namespace ckptscope::suggest {

/// For each first edit that the example's name could take towards its goal, the rules for it from the loosest to the
/// narrowest. The other keys show how its numbers change.
std::vector<std::vector<MapRule>> editsFor(const std::vector<Renaming>& keys, size_t example);

} // namespace ckptscope::suggest
