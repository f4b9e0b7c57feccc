#pragma once

#include "core/remap/plan.h"

/// A Plan in words, for the command line and the window alike.
namespace ckptscope {

/// Keys with the same status and details, with repeated layers folded.
struct KeyGroup {
    Status status = Status::Missing;
    /// Whether `members` index the plan's targets or its sources.
    bool inModel = false;
    std::string name;
    std::string detail;
    std::vector<size_t> members;
};

/// Every key that does not simply match, by status.
std::vector<KeyGroup> groupDifferences(const Plan& plan);

/// What else a reader should know: each side's warnings, rules that did nothing, other dtypes, extra state.
std::vector<std::string> notesOn(const Plan& plan);
/// Only the notes about rules.
std::vector<std::string> ruleNotes(const Plan& plan);
/// Why a rule does not do all that it says, or empty.
std::string ruleProblem(const Plan& plan, size_t rule);
std::string unverifiedNote(const Plan& plan);

/// How a key came about, from its first source on: lines for a tensor and for a rule in turn.
std::vector<std::string> chainLines(const Plan& plan, const Stage& stage);
/// The same with other words for each rule.
std::vector<std::string> chainLinesWith(const Plan& plan, const Stage& stage, std::string (*wordsFor)(const Rule&));
/// "2 missing", "1 excluded": each status but matched that some key has.
std::vector<std::string> unmatchedCounts(const Plan& plan);
/// "187 matched (3 unverified), 2 missing: 98.1% of the model's parameters load".
std::string outcomeText(const Plan& plan);
/// "72.4% of the model's parameters load".
std::string loadedText(const Plan& plan);

/// "72.4%". Only all is "100%", and only none "0%".
std::string shareText(double share);
/// "safetensors · 148 tensors · 124.4 M parameters".
std::string summaryOf(const Checkpoint& checkpoint);
/// "768×3072 f32".
std::string typeText(const Recipe& tensor);

/// Throws an Error for a rule that cannot apply, a conflict or an unreadable tensor.
void refuseBrokenPlan(const Plan& plan);

} // namespace ckptscope
