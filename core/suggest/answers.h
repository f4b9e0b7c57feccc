#pragma once

#include "core/suggest/findings.h"

#include <map>

namespace ckptscope {

/// Names for a command line: "rotary", then "rotary-2" for the second of that kind.
class DistinctIds {
public:
    std::string next(std::string_view kind)
    {
        const int count = ++m_counts[std::string(kind)];
        return std::string(kind) + (count > 1 ? "-" + std::to_string(count) : "");
    }

private:
    std::map<std::string, int> m_counts;
};

/// By a question's id, the index of the fix to take.
using Answers = std::map<std::string, size_t>;

struct AnsweredGuess {
    struct Choice {
        /// Empty where the suggestion is certain.
        std::string id{};
        /// The fix that was taken. Only this one builds on those before it.
        size_t fix = 0;
        bool isAnswered = false;
    };

    BestGuess guess{};
    /// Parallel to the suggestions.
    std::vector<Choice> choices{};
};

/// As guessRules, but with these answers in place of the best guess. Throws an Error for one that fits no question.
/// A question about keys that match is left out if it `isSettled`.
AnsweredGuess guessWithAnswers(const Plan& plan, const Answers& answers,
                               const std::function<bool(const Finding&)>& isSettled = {});

/// The two parts of `diagnose`, with no shortcut however large the plan is. It has a model.
Diagnosis explainKeyByKey(const Plan& plan, const std::stop_token& stop = {});
std::vector<Finding> askKeyByKey(const Plan& plan);

/// Sorts a finding's keys, and gives it its status and their folded names.
void describeKeys(const Plan& plan, Finding& finding);

} // namespace ckptscope
