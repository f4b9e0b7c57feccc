#pragma once

#include "core/remap/rules/kind.h"

/// The table of the kinds of rule.
namespace ckptscope {

/// In the order in which the window lists them.
const std::vector<RuleKind>& ruleKinds();
const RuleKind& kindOf(const Rule& rule);

/// A rule of this kind with nothing filled in. It points to the kind, which must outlive it.
Rule blankRule(const RuleKind& kind);
/// As parseRule, once the kind is known.
Rule parseRuleOfKind(const RuleKind& kind, const Json& json, const std::filesystem::path& folder = {});

} // namespace ckptscope
