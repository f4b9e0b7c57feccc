#pragma once

#include "core/export/selection.h"
#include "core/learn/proof.h"

/// Ways in which an export can load without complaint and still be the wrong model.
namespace ckptscope {

struct Doubt {
    /// Its kind, as in JSON: the cause of a question, or "left_behind", "names_only" and so on.
    std::string about{};
    /// One plain sentence.
    std::string why{};
    /// What it is about: indices into the plan's targets, sources and rules.
    std::vector<size_t> targets{};
    std::vector<size_t> sources{};
    std::vector<size_t> rules{};
    /// Whatever else a decision on it depends on.
    std::string subject{};
    /// Those keys, with repeated layers folded.
    std::string keys{};
    /// As `--accept` takes it: its kind, with a number from the second of that kind on.
    std::string id{};
    /// Whether values have closed it.
    bool isProven = false;

    /// The sentence with its keys.
    std::string text() const { return keys.empty() ? why : why + ": " + keys; }
};

using Doubts = std::vector<Doubt>;

/// All of them, decided or not. `written` is empty where nothing can be
/// exported yet.
Doubts doubtsAbout(const Plan& plan, const Selection& written, const std::vector<Proven>& proven,
                   bool haveOutputsAgreed, const Observations& observations);

/// Checkpoint tensors that the model has no place for, but that the weights which load may need.
Doubts leftBehindDoubts(const Plan& plan);
/// What lies beside the weights, and speaks against the result.
Doubts surroundingDoubts(const Plan& plan, bool haveOutputsAgreed);
/// What was seen in the values that would be written.
Doubts observedDoubts(const Plan& plan, const Observations& observations);

/// Weights that are written, but not in step with their companions.
Doubts companionDoubts(const Plan& plan, const Selection& written);
/// Throws if a cast would change bytes that are codes and not numbers.
void refuseCastOfCodes(const Plan& plan, const ExportOptions& options, const Selection& written);

/// Whether only a proof can raise it.
bool isAboutProof(const Doubt& doubt);

/// Gives a doubt its `keys`.
void nameKeys(const Plan& plan, Doubt& doubt);

} // namespace ckptscope
