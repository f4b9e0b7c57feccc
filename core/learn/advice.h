#pragma once

#include "core/learn/value_check.h"
#include "core/remap/decision.h"
#include "core/suggest/answers.h"

/// Suggestions that use values too, where the model's file holds weights that are related to the checkpoint's.
namespace ckptscope {

/// What values say about a plan as it stands.
struct ValueFindings {
    /// Unset if values were not compared, or are unrelated.
    std::optional<Decision> proof{};
    KeyChecks checks{};
    /// Rules that values have shown, and keys that match by name alone.
    std::vector<Finding> findings{};

    /// A sentence on what was compared.
    std::string text() const;
};

/// `byNames` is the plan's diagnosis. Values offer no rules where its certain ones do as well.
ValueFindings findByValues(const Plan& plan, const Diagnosis& byNames, const ValueOptions& options = {});

struct ValueGuess {
    AnsweredGuess answered{};
    /// About the plan with the guessed rules.
    ValueFindings values{};
};

/// As guessWithAnswers, but a question that values settle is not asked.
ValueGuess guessWithValues(const Plan& plan, const Answers& answers);

} // namespace ckptscope
