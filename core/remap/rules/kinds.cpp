#include "core/remap/rules/kinds.h"

#include <algorithm>

namespace ckptscope {
namespace apply {

// Each is in the file of its family, in this folder.
// NOLINTBEGIN(readability-redundant-declaration): a unity build may have seen them
RuleKind mapKind();
RuleKind copyKind();
RuleKind dropKind();
RuleKind keepKind();
RuleKind scopeMapKind();
RuleKind splitKind();
RuleKind concatKind();
RuleKind stackKind();
RuleKind unstackKind();
RuleKind transposeKind();
RuleKind reshapeKind();
RuleKind swapHalvesKind();
RuleKind ropePermuteKind();
RuleKind resizeKind();
RuleKind mergeLoraKind();
RuleKind dequantizeKind();
RuleKind regroupKind();
RuleKind shiftKind();
RuleKind interpolateKind();
RuleKind affineKind();
RuleKind negExpKind();
RuleKind constantKind();
RuleKind foldWeightNormKind();
RuleKind unfoldWeightNormKind();
RuleKind foldSpectralNormKind();
RuleKind foldPruningKind();
RuleKind foldBatchNormKind();
RuleKind sourceKind();
RuleKind averageKind();
RuleKind useEmaKind();
RuleKind unflattenKind();
RuleKind joinSlicesKind();
// NOLINTEND(readability-redundant-declaration)

} // namespace apply

const std::vector<RuleKind>& ruleKinds()
{
    using namespace apply;
    static const std::vector<RuleKind> table{
        mapKind(),
        copyKind(),
        dropKind(),
        keepKind(),
        scopeMapKind(),
        splitKind(),
        concatKind(),
        stackKind(),
        unstackKind(),
        transposeKind(),
        reshapeKind(),
        swapHalvesKind(),
        ropePermuteKind(),
        resizeKind(),
        mergeLoraKind(),
        dequantizeKind(),
        regroupKind(),
        shiftKind(),
        interpolateKind(),
        affineKind(),
        negExpKind(),
        constantKind(),
        foldWeightNormKind(),
        unfoldWeightNormKind(),
        foldSpectralNormKind(),
        foldPruningKind(),
        foldBatchNormKind(),
        sourceKind(),
        averageKind(),
        useEmaKind(),
        unflattenKind(),
        joinSlicesKind(),
    };
    return table;
}

const RuleKind& kindOf(const Rule& rule)
{
    if (const auto* custom = std::get_if<CustomRule>(&rule.action)) {
        return *custom->kind;
    }
    // Some of the structs in rule.h serve several kinds.
    const auto formOf = [](const Rule::Action& action) {
        const Overloaded variety{[](const MapRule& map) -> size_t { return map.copy; },
                                 [](const SplitRule& split) -> size_t { return split.unstack; },
                                 [](const JoinRule& join) -> size_t { return join.stack; },
                                 [](const TransformRule& each) { return each.transform.index(); },
                                 [](const auto& /*other*/) -> size_t { return 0; }};
        return std::pair(action.index(), std::visit(variety, action));
    };
    return *std::ranges::find(ruleKinds(), formOf(rule.action),
                              [&](const RuleKind& kind) { return formOf(kind.blank); });
}

Rule blankRule(const RuleKind& kind)
{
    Rule rule{kind.blank};
    if (auto* custom = std::get_if<CustomRule>(&rule.action)) {
        custom->kind = &kind;
    }
    return rule;
}

} // namespace ckptscope
