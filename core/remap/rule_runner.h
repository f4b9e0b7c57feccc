#pragma once

#include "core/remap/rule.h"
#include "core/remap/stage.h"
#include "core/tensor/checkpoint.h"

namespace ckptscope {

/// A tensor on its way through the rules.
struct Item {
    std::string key;
    Tensor tensor;
    /// Indices into the checkpoint's weights, in the order used. Empty for what an adapter brings whole.
    std::vector<size_t> sources;
    /// The rules that acted on it.
    std::vector<size_t> rules{};
    bool isCopy = false;
    /// What the last of them did; null if none has acted.
    StagePtr stage{};
};

struct RuleOutcome {
    /// Keys that the rule made, changed or excluded.
    int64_t hits = 0;
    /// Why it could not do all that it says.
    std::string problem{};
    /// Whether the result would load and be wrong, although no key shows it.
    bool blocksExport = false;
    /// The first few things that it did. For a drop or a keep, the tensors as it found them.
    std::vector<StagePtr> examples{};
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
    /// By checkpoint weight: whether it is a LoRA factor or a scale that went into its weight.
    std::vector<bool> folded{};
};

/// Whose configs a rule may consult for head counts and block sizes. Either may be null.
struct RuleContext {
    const Checkpoint* checkpoint = nullptr;
    const Checkpoint* model = nullptr;
};

/// Applies each rule to what the earlier ones produced. `modelKeys` is null without a model.
RuleResults runRules(const Rules& rules, const std::vector<NamedTensor>& weights,
                     const std::vector<NamedTensor>* modelKeys, const RuleContext& context = {});

} // namespace ckptscope
