#include "core/learn/advice.h"

#include "core/io/error.h"
#include "core/learn/learn.h"
#include "core/learn/proof.h"
#include "core/tensor/key_path.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

bool canCompare(const Plan& plan)
{
    constexpr size_t mostKeys = 20'000; // past this, samples of all take longer than a suggestion should
    // A further source is meant to differ from what the model has, and values would map the first one back.
    return plan.model && plan.model->hasValues() && plan.checkpoint->hasValues() && plan.checkpoint->added().empty() &&
           plan.targets.size() <= mostKeys;
}

bool isMatrix(const Target& target)
{
    return withoutOnes(target.expected->shape()).size() > 1;
}

int64_t provenMatrices(const Plan& plan, const KeyChecks& checks)
{
    int64_t count = 0;
    for (size_t index = 0; index < checks.size(); ++index) {
        count += checks[index].isProven() && isMatrix(plan.targets[index]) ? 1 : 0;
    }
    return count;
}

/// Whether training alone can have made a key's values differ so. `hasTrainedAll` if no matrix is as it was.
bool isDrift(const Target& target, const KeyCheck& check, bool hasTrainedAll)
{
    // A bias or a norm can move by several times its spread, but a wrong offset moves it further.
    constexpr double furthestDrift = 5;
    // A wrong tensor or a wrong order is at about 1.4.
    constexpr double furthestShare = 0.35;
    const bool isStatistic = lastSegment(target.key) == "running_mean" || lastSegment(target.key) == "running_var";
    return (!isMatrix(target) && (check.distance < furthestDrift || check.distance >= 1e9)) ||
           (hasTrainedAll && (isStatistic || check.relative.value_or(1) < furthestShare));
}

ValueFindings judged(const Plan& plan, const ValueOptions& options)
{
    ValueFindings values{.checks = checkValues(plan, options)};
    Finding unrelated{Cause::UnrelatedValues, Confidence::None,
                      "These match by name, but their values are unrelated to the model's while others are related; "
                      "unless they were trained afresh, they are the wrong tensors or are laid out wrongly"};
    const bool hasTrainedAll = std::ranges::none_of(plan.targets, [&](const Target& target) {
        return values.checks[&target - plan.targets.data()].support == Support::Exact && isMatrix(target);
    });
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        KeyCheck& check = values.checks[index];
        const Target& target = plan.targets[index];
        if (target.status != Status::Matched || check.support != Support::Unexplained) {
            continue;
        }
        if (isDrift(target, check, hasTrainedAll)) {
            check.support = Support::NameOnly;
        } else {
            unrelated.targets.push_back(index);
        }
    }
    if (const int64_t proven = provenMatrices(plan, values.checks);
        proven == 0 || proven * 3 < std::ssize(unrelated.targets)) {
        return {};
    }
    values.proof = proofOf(plan, values.checks);
    if (!unrelated.targets.empty()) {
        describeKeys(plan, values.findings.emplace_back(std::move(unrelated)));
    }
    return values;
}

int64_t provenKeys(const KeyChecks& checks)
{
    return std::ranges::count_if(checks, &KeyCheck::isProven);
}

/// Which copy to load, and whether to merge, is not for values to say: each answer would be close to the model.
bool leavesAChoice(const std::vector<Finding>& findings)
{
    return std::ranges::any_of(findings, [](const Finding& finding) {
        return finding.confidence == Confidence::Question && !finding.sources.empty() &&
               (finding.cause == Cause::SecondCopy || finding.cause == Cause::WrongRoot ||
                finding.cause == Cause::LoraPairs);
    });
}

/// Whether it throws away a tensor that loads, for another whose values are only alike. Among the many short vectors
/// of a trained model, some always are.
bool discardsOnAHunch(const Plan& plan, const Lesson& lesson)
{
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        const auto isDiscarded = [&lesson](size_t source) { return lesson.plan.sources[source].targets.empty(); };
        if (const Target& target = plan.targets[index]; target.status == Status::Matched && !isMatrix(target) &&
                                                        lesson.checks[index].support != Support::Exact &&
                                                        std::ranges::any_of(target.sources, isDiscarded)) {
            return true;
        }
    }
    return false;
}

/// Unset unless values prove more keys with it than `rival` has proven.
std::optional<Finding> learntFinding(const Plan& plan, const KeyChecks& rival, const ValueOptions& options)
{
    if (!rival.empty() &&
        std::ranges::all_of(rival, [](const KeyCheck& check) { return check.support != Support::Unexplained; })) {
        return std::nullopt;
    }
    const Lesson lesson = learnRules(plan, options, Learning::LayoutOnly);
    Fix fix{.label = "Map by values", .effect = effectOf(plan, lesson.plan)};
    fix.rules.assign(lesson.plan.rules.begin() + std::ssize(plan.rules), lesson.plan.rules.end());
    if (fix.rules.empty() || fix.effect.broken > 0 || provenKeys(lesson.checks) <= provenKeys(rival) ||
        discardsOnAHunch(plan, lesson)) {
        return std::nullopt;
    }
    Finding finding{Cause::Values, Confidence::Certain,
                    "The model's file holds related weights, and their values show where these lie in the checkpoint "
                    "and how they are laid out"};
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        if (const Target& target = lesson.plan.targets[index];
            target.status == Status::Matched && !target.rules.empty() && target.rules.back() >= plan.rules.size()) {
            finding.targets.push_back(index);
            finding.pairs.emplace_back(index, target.sources);
            finding.sources.insert(finding.sources.end(), target.sources.begin(), target.sources.end());
        }
    }
    describeKeys(plan, finding);
    finding.fixes = {std::move(fix)};
    return finding;
}

/// Whether it asks where values lie, which they can answer, and not what the user wants.
bool isAboutLayout(Cause cause)
{
    return cause != Cause::Vocabulary && cause != Cause::SecondCopy && cause != Cause::WrongRoot &&
           cause != Cause::LoraPairs && cause != Cause::NewHead && cause != Cause::TiedHead &&
           cause != Cause::TiedApart && cause != Cause::Positions;
}

/// A guess that values bear out is certain.
void confirm(AnsweredGuess& answered, const Plan& result, const Decision& proof)
{
    const std::vector<Proven> proven = provenIn(result, {proof});
    std::vector<Finding>& suggestions = answered.guess.suggestions;
    for (size_t index = suggestions.size(); index-- > 0;) {
        Finding& finding = suggestions[index];
        if (finding.confidence != Confidence::Question || answered.choices[index].isAnswered ||
            !isAboutLayout(finding.cause) || !settles(proven, result, finding.targets)) {
            continue;
        }
        finding.fixes.resize(1);
        Rules& own = finding.fixes[0].rules;
        for (Rule& rule : answered.guess.rules) {
            rule.note = std::ranges::count(own, rule) > 0 ? "" : rule.note;
        }
        std::ranges::for_each(own, [](Rule& rule) { rule.note.clear(); });
        finding.confidence = Confidence::Certain;
        finding.why =
            "Names and shapes leave this open, but the model's file holds related weights, and their values confirm it";
        answered.choices[index] = {};
        if (own.empty()) {
            suggestions.erase(suggestions.begin() + static_cast<ptrdiff_t>(index));
            answered.choices.erase(answered.choices.begin() + static_cast<ptrdiff_t>(index));
        }
    }
}

} // namespace

std::string ValueFindings::text() const
{
    if (!proof && !findings.empty()) {
        return "Sampled values show that the two are related.";
    }
    return proof ? fmt::format("Sampled values agree with the model's in {} of {}.", provenKeys(checks),
                               counted(std::ssize(checks), "key"))
                 : "Names and shapes were compared; values were not.";
}

ValueFindings findByValues(const Plan& plan, const Diagnosis& byNames, const ValueOptions& options)
{
    if (!canCompare(plan)) {
        return {};
    }
    try {
        ValueFindings values = judged(plan, options);
        Rules certain = byNames.allCertain ? byNames.allCertain->rules : plan.rules;
        for (const Finding& finding : byNames.findings) {
            if (!byNames.allCertain && finding.confidence == Confidence::Certain) {
                certain = finding.fixes[0].appliedTo(certain);
            }
        }
        const KeyChecks rival = certain == plan.rules
                                    ? values.checks
                                    : judged(makePlan(plan.checkpoint, plan.model, certain), options).checks;
        if (auto learnt = leavesAChoice(byNames.findings) ? std::nullopt : learntFinding(plan, rival, options)) {
            values.findings.insert(values.findings.begin(), std::move(*learnt));
        }
        return values;
    } catch (const Error&) { // values that cannot be read still leave the names to go by
        return {};
    }
}

ValueGuess guessWithValues(const Plan& plan, const Answers& answers)
{
    const AnsweredGuess byNames = guessWithAnswers(plan, answers);
    if (!canCompare(plan)) {
        return {byNames};
    }
    try {
        Plan result = makePlan(plan.checkpoint, plan.model, byNames.guess.rules);
        ValueGuess guess{byNames, judged(result, {})};
        if (auto learnt = answers.empty() && !leavesAChoice(byNames.guess.suggestions)
                              ? learntFinding(plan, guess.values.checks, {})
                              : std::nullopt) {
            const Plan mapped = withRulesAdded(plan, learnt->fixes[0].rules);
            const std::vector<Proven> proven = provenIn(mapped, {proofOf(mapped, checkValues(mapped))});
            guess.answered = guessWithAnswers(mapped, {}, [&](const Finding& question) {
                return isAboutLayout(question.cause) && settles(proven, mapped, question.targets);
            });
            guess.answered.guess.suggestions.insert(guess.answered.guess.suggestions.begin(), std::move(*learnt));
            guess.answered.choices.emplace(guess.answered.choices.begin());
            result = makePlan(plan.checkpoint, plan.model, guess.answered.guess.rules);
            guess.values = judged(result, {});
        }
        if (guess.values.proof) {
            confirm(guess.answered, result, *guess.values.proof);
        }
        std::ranges::copy(guess.values.findings, std::back_inserter(guess.answered.guess.unexplained));
        return guess;
    } catch (const Error&) {
        return {byNames};
    }
}

} // namespace ckptscope
