#include "core/remap/lean_plan.h"

#include "core/io/limits.h"
#include "core/remap/pattern/last_numbers.h"
#include "core/remap/rules/working_set.h"

#include <algorithm>

namespace ckptscope {
namespace {

bool actsKeyByKey(const Rule& rule)
{
    const auto* drop = std::get_if<DropRule>(&rule.action);
    const auto* keep = std::get_if<KeepRule>(&rule.action);
    return !rule.enabled || apply::onlyMoves(rule) ||
           (rule.source.empty() && ((drop && !countsFromEnd(drop->keys)) || (keep && !countsFromEnd(keep->keys))));
}

} // namespace

bool actKeyByKey(const Rules& rules)
{
    // Stages enforce this limit, so more rules need them.
    return std::ssize(rules) <= limits::rulesInTurn && std::ranges::all_of(rules, actsKeyByKey);
}

StagePtr lastStageOfSource(const Plan& plan, size_t source)
{
    const SourceFate& fate = plan.sources[source];
    if (fate.stage || !fate.finalKey || fate.rules.empty()) {
        return fate.stage;
    }
    const auto& [key, tensor] = plan.checkpoint->weights()[source];
    return apply::chained({.kind = Stage::Kind::Rule,
                           .key = *fate.finalKey,
                           .tensor = tensor,
                           .rule = fate.rules.back(),
                           .inputs = {std::make_shared<Stage>(Stage{Stage::Kind::Checkpoint, key, tensor})},
                           .firstMap = fate.rules.front()});
}

StagePtr lastStageOf(const Plan& plan, const Target& target)
{
    const bool isLeftOut = !target.stage && target.tensor && !plan.sources[target.sources.at(0)].stage;
    return isLeftOut ? lastStageOfSource(plan, target.sources[0]) : target.stage;
}

} // namespace ckptscope
