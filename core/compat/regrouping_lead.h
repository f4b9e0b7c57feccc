#pragma once

#include "core/suggest/pairing/fused_match.h"

/// The released name of explainFusedMatch.
namespace ckptscope::suggest {

inline Explanation regroupingLead(const Match& match, const Link& link, const Outline& side,
                                  const std::optional<HeadCounts>& counts)
{
    return explainFusedMatch(match, link, side, counts);
}

} // namespace ckptscope::suggest
