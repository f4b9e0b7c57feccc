#include "app/gui/compare/pointing/offer.h"

#include "app/gui/compare/pointing/folded_ends.h"

#include <QObject>

namespace ckptscope::gui {

const PlacedProposal& Offer::recommended() const
{
    return *std::ranges::min_element(proposals, {}, [](const Proposal& each) { return each.effect.broken; });
}

QString Offer::whyNothing() const
{
    if (isOfGroup) {
        return QObject::tr("Pick one row on one side and several on the other, none of them dropped.");
    }
    return request.mapping.source.isKey == request.mapping.target.isKey
               ? QObject::tr("That is already mapped there.")
               : QObject::tr("A key maps onto a key, and a scope onto a scope.");
}

Offer makeOffer(const PlanPtr& base, const OfferRequest& request)
{
    const MappingRequest& mapping = request.mapping;
    if (!request.sources.empty()) {
        return {base, request, {}, proposeRegrouping(*base, request.sources, request.targets), true};
    }
    Offer offer{base, request, placeMappings(*base, mapping)};
    if (!offer.proposals.empty() && request.sourceLayers.size() > 1 && request.targetLayers.size() > 1) {
        if (const auto layers =
                proposeForLayers(*base, request.sourceLayers, request.targetLayers, offer.proposals[0].rule)) {
            // Ahead of those for one layer, which is not what was dragged.
            offer.proposals.insert(
                std::ranges::find_if(offer.proposals,
                                     [](const Proposal& each) { return each.reach != Reach::General; }),
                appended(*base, *layers));
        }
    }
    // One expert onto the stack of them all, or the other way round.
    if (!mapping.copy && (offer.proposals.empty() || offer.recommended().effect.fixed == 0)) {
        if (auto stack = proposeRegrouping(*base, {mapping.source}, {mapping.target});
            stack && stack->effect.fixed > 0) {
            return {base, request, {}, std::move(stack)};
        }
    }
    return offer;
}

OfferRequest requestFor(const PerSide<std::vector<Picked>>& picks)
{
    const auto ends = endsBehind(picks);
    PerSide<std::vector<Pointee>> rows;
    for (const Side side : bothSides) {
        for (const int row : ends[side]) {
            rows[side].push_back(picks[side][0].comparison->pointee(side, row));
        }
    }
    const MappingRequest mapping{rows.checkpoint.front(), rows.model.front()};
    if (rows.checkpoint.size() + rows.model.size() > 2) {
        return {mapping, rows.checkpoint, rows.model};
    }
    const auto layers = layersBehind({picks.checkpoint[0], picks.model[0]});
    return {mapping, {}, {}, layers.checkpoint, layers.model};
}

} // namespace ckptscope::gui
