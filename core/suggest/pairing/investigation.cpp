#include "core/suggest/pairing/investigation.h"

#include "core/remap/averaged_copy.h"
#include "core/remap/lean_plan.h"
#include "core/suggest/outline/kinship.h"
#include "core/suggest/pairing/steps.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::suggest {
namespace {

size_t pairedTargets(const Pairing& pairing)
{
    size_t count = 0;
    for (size_t target = 0; target < pairing.targets().size(); ++target) {
        count += pairing.itemOf(target) ? 1 : 0;
    }
    return count;
}

bool sharesLittle(const Pairing& pairing, size_t paired)
{
    return paired * 4 < std::min(pairing.targets().size(), pairing.items().size());
}

/// How many tensors make a weight that the other side has whole, under the same name.
size_t reparametrizedNamesakes(const Pairing& pairing)
{
    const auto countIn = [](const auto& side, const auto& other) {
        const Kinship kinship(side);
        std::set<std::string> modules;
        for (size_t index = 0; !kinship.all().empty() && index < other.size(); ++index) {
            modules.insert(bareModuleOf(other[index].key));
        }
        size_t count = 0;
        for (const Kin& kin : kinship.all()) {
            count +=
                kin.kind == CompanionKind::Reparametrization && modules.contains(kin.module) ? kin.members.size() : 0;
        }
        return count;
    };
    return countIn(pairing.items(), pairing.targets()) + countIn(pairing.targets(), pairing.items());
}

/// Returns false if the two have too little in common for any of it to be trusted, and then takes it back.
bool pairAll(Pairing& pairing)
{
    pairByName(pairing);
    if (explainOtherWidth(pairing)) {
        return true;
    }
    const size_t afterNames = pairing.explanations().size();
    pairing.startGroup();
    pairMovedScopes(pairing);
    const size_t afterMoves = pairing.explanations().size();
    pairing.startGroup();
    pairByStructure(pairing);
    const bool hasNothingToTakeBack =
        pairing.explanations().size() == afterNames && !sharesLittle(pairing, pairedTargets(pairing));
    if (hasNothingToTakeBack || areRelated(pairing, afterMoves)) {
        return true;
    }
    pairing.forgetFrom(afterMoves);
    if (areRelated(pairing, afterMoves)) {
        return true;
    }
    pairing.forgetFrom(afterNames);
    return false;
}

/// Another root under which most of the model finds its keys.
std::optional<std::string> findBetterRoot(const Plan& plan, size_t paired, const std::stop_token& stop)
{
    constexpr size_t mostRoots = 8;
    const std::span candidates(plan.checkpoint->rootCandidates());
    std::optional<std::string> best;
    size_t most = std::max(2 * paired, plan.targets.size() / 2);
    for (const RootCandidate& candidate : candidates.first(std::min(candidates.size(), mostRoots))) {
        if (isWithin(plan.checkpoint->root(), candidate.path) || lastSegment(candidate.path) == shadowListName ||
            static_cast<size_t>(candidate.tensors) * 3 < most) {
            continue;
        }
        const Plan other = makeLeanPlan(plan.checkpoint->withRoot(candidate.path), plan.model, plan.rules);
        Pairing pairing(other, stop);
        pairAll(pairing);
        if (const size_t count = pairedTargets(pairing); count > most) {
            most = count;
            best = candidate.path;
        }
    }
    return best;
}

} // namespace

Pairing pairWhatCorresponds(const Plan& plan, const std::stop_token& stop)
{
    Pairing pairing(plan, stop);
    explainObstacles(pairing);
    pairAll(pairing);
    return pairing;
}

Pairing investigate(const Plan& plan, const std::stop_token& stop)
{
    Pairing pairing(plan, stop);
    explainObstacles(pairing);
    const size_t afterObstacles = pairing.explanations().size();
    const bool isRelated = (pairing.freeItems().empty() && pairing.freeTargets().empty()) || pairAll(pairing);
    const size_t paired = pairedTargets(pairing);
    if (const auto root = paired * 2 < plan.targets.size() ? findBetterRoot(plan, paired, stop) : std::nullopt) {
        pairing.forgetFrom(afterObstacles);
        pairing.add({Cause::WrongRoot,
                     Confidence::Question,
                     fmt::format("The weights under '{}' fit the model, and those under '{}' do not", rootName(*root),
                                 rootName(plan.checkpoint->root())),
                     {{{.label = fmt::format("Load '{}'", rootName(*root)), .root = root}}},
                     pairing.freeItems(),
                     pairing.freeTargets()});
    } else if (!isRelated && sharesLittle(pairing, paired + reparametrizedNamesakes(pairing))) {
        pairing.forgetFrom(afterObstacles);
        const bool isSameSize =
            std::abs(plan.checkpoint->parameters() - plan.model->parameters()) * 1000 < plan.model->parameters();
        pairing.add({isSameSize ? Cause::Renamed : Cause::Unrelated,
                     Confidence::None,
                     isSameSize ? "The checkpoint and the model are the same size, but arranged too differently to "
                                  "pair safely; map a few modules by hand, and suggestions will build on those"
                                : "These look like two different models: too few keys correspond by name or by "
                                  "structure to map any of them",
                     {},
                     pairing.freeItems(),
                     pairing.freeTargets()});
    }
    doubtElimination(pairing, stop);
    keepCompanionsTogether(pairing);
    explainTheRest(pairing);
    return pairing;
}

} // namespace ckptscope::suggest
