#include "core/remap/rule_runner.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/remap/lean_plan.h"
#include "core/remap/rules/kinds.h"
#include "core/remap/rules/maps.h"
#include "core/remap/source_lanes.h"

#include <fmt/format.h>

namespace ckptscope {

namespace {

RuleResults runEachRule(const Rules& rules, const std::vector<NamedTensor>& weights,
                        const std::vector<NamedTensor>* modelKeys, const RuleContext& context,
                        decltype(apply::runMaps)* runMaps)
{
    const int64_t maxItems = std::max(limits::madeKeysFloor, limits::madeKeysGrowth * std::ssize(weights));
    apply::WorkingSet working(weights, modelKeys, context);
    apply::SourceLanes lanes(rules, weights, working);
    for (size_t index = 0; index < rules.size(); ++index) {
        working.begin(index);
        if (apply::onlyMoves(rules[index])) {
            const size_t first = index;
            while (index + 1 < rules.size() && apply::onlyMoves(rules[index + 1])) {
                ++index;
            }
            runMaps(rules, first, index + 1, working);
        } else if (rules[index].enabled) {
            lanes.run(index, [&] { kindOf(rules[index]).run(rules[index].action, working); });
        }
        if (std::ssize(working.items()) > maxItems) {
            throw Error(ErrorKind::BadRules, {},
                        fmt::format("past a safety limit: rule {} makes more than {} keys", index + 1, maxItems),
                        "Anchor its pattern, so that it does not copy copies");
        }
    }
    lanes.letLaterOnesWin();
    return working.finish();
}

} // namespace

RuleResults runRules(const Rules& rules, const std::vector<NamedTensor>& weights,
                     const std::vector<NamedTensor>* modelKeys, const RuleContext& context)
{
    return runEachRule(rules, weights, modelKeys, context, apply::runMaps);
}

RuleResults runWithoutStages(const Rules& rules, const std::vector<NamedTensor>& weights,
                             const std::vector<NamedTensor>* modelKeys, const RuleContext& context)
{
    RuleResults results = runEachRule(rules, weights, modelKeys, context, apply::runMapsWithoutStages);
    std::ranges::for_each(results.outcomes, [](RuleOutcome& outcome) { outcome.examples.clear(); });
    return results;
}

} // namespace ckptscope
