// Whether the two sides are one model at all.

#include "core/suggest/outline/outline.h"
#include "core/suggest/pairing/steps.h"

#include <algorithm>

namespace ckptscope::suggest {
namespace {

/// How much of one side has a partner: of its matrices' elements, and of the matrices outside its layers.
struct Coverage {
    int64_t mass = 0;
    int64_t pairedMass = 0;
    int64_t ends = 0;
    int64_t pairedEnds = 0;
    /// Of the matrices left over in layers that are paired in part.
    int64_t strayMass = 0;

    template <typename IsPaired>
    Coverage(const Outline& side, IsPaired isPaired)
    {
        for (size_t index = 0; index < side.modules().size(); ++index) {
            if (const Module& module = side.modules()[index]; module.isMatrix) {
                const int64_t paired = isPaired(module.keys.at(module.mainRole)) ? 1 : 0;
                const int64_t isEnd = side.isInLayer(index) ? 0 : 1;
                mass += side.mainTensorOf(module).count();
                pairedMass += paired * side.mainTensorOf(module).count();
                ends += isEnd;
                pairedEnds += paired * isEnd;
            }
        }
        for (const Scope& scope : side.scopes()) {
            int64_t unpaired = 0;
            for (const size_t index : scope.isLayer && !scope.holdsLayers ? scope.modules : std::vector<size_t>()) {
                const Module& module = side.modules()[index];
                unpaired += module.isMatrix && !isPaired(module.keys.at(module.mainRole))
                                ? side.mainTensorOf(module).count()
                                : 0;
            }
            strayMass += unpaired < scope.mass ? unpaired : 0;
        }
    }
};

} // namespace

bool areRelated(const Pairing& pairing, size_t firstStructural)
{
    const Outline& to = pairing.targetOutline();
    std::vector<bool> isStructural(pairing.targets().size());
    bool isResized = false;
    for (const Explanation& explanation : std::span(pairing.explanations()).subspan(firstStructural)) {
        isResized = isResized || explanation.cause == Cause::Vocabulary;
        for (const Link& link : explanation.options[0].links) {
            std::ranges::for_each(link.targets, [&](size_t target) { isStructural[target] = true; });
        }
    }
    const Coverage source(pairing.sourceOutline(), [&](size_t item) { return pairing.targetOf(item).has_value(); });
    const Coverage target(to, [&](size_t key) { return pairing.itemOf(key).has_value(); });
    const Coverage byName(to, [&](size_t key) { return pairing.itemOf(key) && !isStructural[key]; });
    if (std::min(source.mass, target.mass) == 0) { // no matrices to go by
        return true;
    }
    if (byName.pairedMass * 2 > target.pairedMass) {
        // The two towers of one model have the same names in their layers, and nothing else in common.
        const bool hasEveryEnd = std::max(source.pairedEnds, target.pairedEnds) >= std::min(source.ends, target.ends);
        const bool sharesAnEnd = byName.pairedEnds > 0 || hasEveryEnd || !pairing.namesakes().empty();
        return sharesAnEnd && byName.pairedMass * 10 >= std::min(source.mass, target.mass);
    }
    // Transformers of one width have the same layers. It is where data enters and leaves that models differ.
    const auto isCovered = [](const Coverage& side) { return side.pairedMass * 10 >= side.mass * 6; };
    const bool layersDiffer = (source.strayMass + target.strayMass) * 50 > target.pairedMass;
    if (layersDiffer &&
        (std::max(source.pairedEnds, target.pairedEnds) < std::min(source.ends, target.ends) || isResized)) {
        return false;
    }
    return (isCovered(source) || isCovered(target)) &&
           std::max(source.pairedEnds, target.pairedEnds) * 2 >= std::min(source.ends, target.ends);
}

} // namespace ckptscope::suggest
