#pragma once

#include "core/export/options.h"
#include "core/formats/open.h"
#include "core/remap/averaging.h"
#include "core/remap/plan.h"
#include "core/remap/rule_options.h"

namespace ckptscope::cli {

struct Input {
    std::string path;
    OpenOptions options;

    CheckpointPtr open() const { return openCheckpoint(path, options); }
};

/// As `--dtype` names them.
const std::vector<std::pair<std::string, DTypeChoice>>& dtypeChoices();

/// What every command that applies rules is given.
struct PlanInputs {
    Input checkpoint;
    std::optional<std::string> modelPath;
    OpenOptions modelOptions;
    RuleOptions rules;
    /// The ids of doubts.
    std::vector<std::string> accepted;
    /// Others that the checkpoint is averaged with before the rules, and the weights, with its own first.
    std::vector<AveragedMember> averagedWith;
    std::vector<double> weights;

    struct Loaded {
        /// It lasts until the process ends.
        const Plan& plan;
        /// Those in the rules files.
        Decisions decisions;
    };
    Loaded load() const;
    /// The same for a process that goes on.
    Plan plan(Decisions& decisions) const;
    /// Adds a decision on each accepted doubt to those that the options have.
    void accept(const Plan& plan, ExportOptions& options) const;
    /// The same for a command that exports nothing itself.
    Decisions withAccepted(const Plan& plan, Decisions decisions) const;
};

} // namespace ckptscope::cli
