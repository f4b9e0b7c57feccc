#pragma once

#include "core/model/architecture.h"
#include "core/suggest/pairing/assignment.h"

namespace ckptscope::suggest {

/// For a match of one tensor with several: what can be known of their order, and the options where it cannot.
/// `side` is the one that has the several.
Explanation explainFusedMatch(const Match& match, const Link& link, const Outline& side,
                              const std::optional<HeadCounts>& counts);

} // namespace ckptscope::suggest
