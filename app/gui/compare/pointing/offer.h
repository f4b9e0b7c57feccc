#pragma once

#include "app/gui/document/picked.h"
#include "core/remap/pointing/placing.h"
#include "core/remap/pointing/regrouping.h"

#include <QString>

namespace ckptscope::gui {

struct OfferRequest {
    MappingRequest mapping{};
    /// All the rows of each side, where either has several.
    std::vector<Pointee> sources{};
    std::vector<Pointee> targets{};
    /// What the two ends stand for, where they are folds.
    std::vector<Pointee> sourceLayers{};
    std::vector<Pointee> targetLayers{};
};

/// The ways to make a rule of what is pointed at.
struct Offer {
    /// What the rule would be added to.
    PlanPtr base{};
    OfferRequest request{};
    std::vector<PlacedProposal> proposals{};
    /// Set instead of the proposals, where a rename is not what was meant.
    std::optional<Regrouping> regrouping{};
    bool isOfGroup = false;

    /// The widest of the proposals that break the fewest keys.
    const PlacedProposal& recommended() const;
    QString whyNothing() const;
};

/// For the rows that are pointed at in each tree, which may be folds.
OfferRequest requestFor(const PerSide<std::vector<Picked>>& picks);
Offer makeOffer(const PlanPtr& base, const OfferRequest& request);

} // namespace ckptscope::gui
