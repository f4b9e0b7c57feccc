#pragma once

#include "core/remap/rule.h"
#include "core/tensor/checkpoint.h"

namespace ckptscope {

/// A tensor on its way through the rules.
struct Item {
    std::string key;
    Tensor tensor;
    /// Indices into the checkpoint's weights, in the order used.
    std::vector<size_t> sources;
    /// The rules that acted on it.
    std::vector<size_t> rules{};
    bool isCopy = false;
};

struct RuleOutcome {
    /// Keys that the rule renamed, copied or excluded.
    int64_t hits = 0;
    /// Why it could not do all that it says.
    std::string problem{};
};

/// A rule that took a tensor out of play.
struct Removal {
    size_t rule = 0;
    /// Otherwise another tensor replaced it.
    bool dropped = false;
};

struct RuleResults {
    std::vector<Item> items;
    std::vector<RuleOutcome> outcomes;
    /// By checkpoint weight.
    std::vector<std::optional<Removal>> removals;
    /// By model key: the rule that keeps it.
    std::vector<std::optional<size_t>> keptBy;
};

/// Applies each rule to what the earlier ones produced. `modelKeys` is null without a model.
RuleResults runRules(const Rules& rules, const std::vector<NamedTensor>& weights,
                     const std::vector<NamedTensor>* modelKeys);

} // namespace ckptscope
