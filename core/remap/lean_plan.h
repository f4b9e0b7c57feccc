#pragma once

#include "core/remap/plan.h"

/// Where rules only rename and exclude, the stages would be half of a plan's memory and say nothing new. A lean plan
/// leaves them out. makePlan still has them, because clients read them.
namespace ckptscope {

/// Whether what they do to one key depends on no other, and leaves its tensor as it is.
bool actKeyByKey(const Rules& rules);

/// As makePlan. If all rules act key by key, it has no stages, and its outcomes have no examples.
Plan makeLeanPlan(CheckpointPtr checkpoint, CheckpointPtr model, Rules rules);
/// As runRules, for rules that all act key by key, and with no stages or examples.
RuleResults runWithoutStages(const Rules& rules, const std::vector<NamedTensor>& weights,
                             const std::vector<NamedTensor>* modelKeys, const RuleContext& context);

/// The last stage of a key in any plan; null if no rule acted.
StagePtr lastStageOf(const Plan& plan, const Target& target);
StagePtr lastStageOfSource(const Plan& plan, size_t source);

} // namespace ckptscope
