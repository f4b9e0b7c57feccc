#pragma once

#include "core/remap/pointing/pointing.h"

namespace ckptscope {

/// A proposal, at the place among the rules where it does the most.
struct PlacedProposal : Proposal {
    size_t position = 0;
    /// Checkpoint keys that it moves into a scope of the model, though they do not load yet.
    int64_t approaching = 0;

    Rules appliedTo(Rules rules) const;
    /// What it does, in words.
    std::string outcome() const;
};

/// Goes last.
PlacedProposal appended(const Plan& plan, const Proposal& proposal);

/// As proposeMappings. The general rule also shifts numbers, where just that makes those of both sides agree.
std::vector<PlacedProposal> placeMappings(const Plan& plan, const MappingRequest& request);

} // namespace ckptscope
