#pragma once

#include "core/remap/rule_runner.h"
#include "core/remap/status.h"

namespace ckptscope {

/// A key of the model or, without one, of the rules' output.
struct Target {
    std::string key{};
    Status status = Status::Missing;
    /// The model's own tensor; null without a model.
    Tensor expected{};
    /// What the checkpoint offers for it, if anything.
    Tensor tensor{};
    /// Indices into the checkpoint's weights, in the order used.
    std::vector<size_t> sources{};
    std::vector<size_t> rules{};
    std::string reason{};
    /// What the last rule made of it, and through that the whole chain; null if no rule acted.
    StagePtr stage{};

    /// Whether it matches only because the model's shape is not known.
    bool isUnverified() const { return status == Status::Matched && expected && !expected->hasShape(); }
};

/// What became of a key of the checkpoint.
struct SourceFate {
    Status status = Status::Unexpected;
    std::vector<size_t> targets{};
    /// Its name after all rules; unset if a rule removed it.
    std::optional<std::string> finalKey{};
    std::vector<size_t> rules{};
    bool dropped = false;
    std::string reason{};
    /// A LoRA factor or a scale that a rule has folded into its weight.
    bool folded = false;
    StagePtr stage{};
};

/// The outcome of applying rules to a checkpoint for a model. Reports, the window and export all read this.
struct Plan {
    CheckpointPtr checkpoint{};
    /// May be null.
    CheckpointPtr model{};
    Rules rules{};

    /// With a model, parallel to its weights.
    std::vector<Target> targets{};
    /// Parallel to the checkpoint's weights.
    std::vector<SourceFate> sources{};
    /// Parallel to the rules.
    std::vector<RuleOutcome> outcomes{};
    /// Parallel to the model's extra state: the checkpoint's tensor for it, or null.
    std::vector<Tensor> extraState{};

    /// Targets by status, plus the unexpected and the dropped keys of the checkpoint.
    Tally keys{};
    /// The targets' elements, with tied keys counted once.
    Tally parameters{};

    /// Matched keys whose shape in the model is not known.
    int64_t unverified = 0;
    /// Otherwise the size of some key that does not load is unknown, and loadedShare goes by keys.
    bool countsParameters = true;

    /// Whether some key, or some rule, stands in the way of a faithful load.
    bool hasProblems() const;
    const std::string& sourceKey(size_t source) const { return checkpoint->weights()[source].key; }
    std::vector<std::string> sourceKeys(const Target& target) const;
    /// The share of the model's parameters that load, from 0 to 1.
    double loadedShare() const;
};

using PlanPtr = std::shared_ptr<const Plan>;

/// The plan's checkpoint has the sources that the rules bring in. Once those and the adapters are open, it reads only
/// the few values that a rule needs to settle a shape or a pairing.
Plan makePlan(CheckpointPtr checkpoint, CheckpointPtr model, Rules rules);

/// The plan of the same two sides, with these rules after its own.
Plan withRulesAdded(const Plan& plan, const Rules& added);

} // namespace ckptscope
