#pragma once

#include "core/remap/plan.h"

/// What the keys' statuses and reasons are, once the rules have run. A fresh plan and an edited one both ask here.
namespace ckptscope {

/// With how many tensors land on it. If that is one, the target must have it already.
void judge(Target& target, size_t offers, const Plan& plan);
void markKept(Target& target, size_t rule);
void markRemoved(SourceFate& fate, const Removal& removal, const Rules& rules);
void markUnused(SourceFate& fate, const Recipe& tensor);

/// What only the model shows about a rule: that it sends two tensors to one key, or a part of one to none.
void blameRules(Plan& plan, const std::vector<Item>& items);
/// Sets a plan's tallies from its keys.
void countKeys(Plan& plan);

} // namespace ckptscope
