#pragma once

#include "core/model/python_model.h"
#include "core/remap/decision.h"
#include "core/remap/plan.h"

/// Proves a port by running both models on the same inputs.
namespace ckptscope {

struct VerifyRequest {
    CheckpointPtr checkpoint{};
    Rules rules{};
    /// The model that the checkpoint was saved from, and the one that the rules are for.
    PythonModel source{};
    PythonModel model{};
    /// Callables. If empty, inputs are made for the source, and the model gets the source's.
    std::string inputs{};
    std::string modelInputs{};
    std::string device = "cpu";
    bool fix = false;

    std::stop_token stop{};
    /// Takes a few words on what is being done, such as "Building the source".
    std::function<void(const std::string&)> progress{};
    /// Set where the caller holds both models. It carries out a step of run_model.py, as JSON, on the one of that
    /// target, and no Python is started.
    std::function<std::string(const std::string& target, const std::string& step)> host{};
};

struct Verification {
    struct Fault {
        /// The first whose inputs agree and whose outputs differ; empty if that is the model itself.
        std::string module{};
        double difference = 0;
        /// Indices into the plan's targets and rules.
        std::vector<size_t> targets{};
        std::vector<size_t> rules{};
        /// One sentence.
        std::string cause{};
        /// Whether other rules make it agree.
        bool canBeMended = false;
    };
    struct Mend {
        std::string module{};
        std::string cause{};
    };
    struct Layer {
        std::string module{};
        double difference = 0;
    };

    /// With the rules that were run last, and the model that was built.
    Plan plan{};
    /// Differences are root mean squares, as a share of the spread of the source's values.
    double difference = 0;
    double tolerance = 0;
    /// Unset if the outputs agree.
    std::optional<Fault> fault{};
    std::vector<Mend> mends{};
    /// In the order of execution.
    std::vector<Layer> layers{};
    /// Of the plan's targets: those that the outputs did not depend on, and those that keep the model's own values.
    std::vector<size_t> unproven{};
    /// Set if the outputs agree.
    std::optional<Decision> proof{};
    /// Whether small models with random weights stood in for the checkpoint.
    bool hasRandomWeights = false;
    std::vector<std::string> notes{};
    /// Of the model. The source runs once.
    int64_t runs = 0;

    /// The outcome, a sentence or a short list to a line.
    std::vector<std::string> lines() const;
};

/// Throws a PythonFailure, another Error if the weights do not load, or Cancelled.
Verification verifyPort(const VerifyRequest& request);

} // namespace ckptscope
