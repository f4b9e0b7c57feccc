#include "core/export/verdict/doubts.h"

#include "core/remap/report.h"
#include "core/suggest/answers.h"
#include "core/suggest/findings.h"
#include "core/suggest/questions/codebases.h"
#include "core/tensor/fold_each.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

namespace ckptscope {
namespace {

std::vector<size_t> targetsWhere(const Plan& plan, const std::function<bool(const Target&)>& holds)
{
    std::vector<size_t> indices;
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        if (holds(plan.targets[index])) {
            indices.push_back(index);
        }
    }
    return indices;
}

void addReadersDoubts(const Plan& plan, Doubts& doubts)
{
    for (const CheckpointPtr& side : {plan.checkpoint, plan.model}) {
        for (const std::string& why : side ? side->contents().doubts : std::vector<std::string>()) {
            doubts.push_back(side == plan.checkpoint
                                 ? Doubt{.about = "checkpoint", .why = why, .subject = why}
                                 : Doubt{.about = "model", .why = "In the model: " + why, .subject = why});
        }
    }
    for (const AddedSource& added : plan.checkpoint->added()) {
        for (const std::string& why : added.checkpoint->contents().doubts) {
            if (std::ranges::count(doubts, why, &Doubt::subject) == 0) {
                doubts.push_back(
                    {.about = "checkpoint", .why = fmt::format("In {}: {}", added.scope, why), .subject = why});
            }
        }
    }
}

void addRuleDoubts(const Plan& plan, Doubts& doubts)
{
    const Rules& rules = plan.rules;
    const std::vector<std::string> notes = ruleNotes(plan); // one for each rule that has a problem
    auto note = notes.begin();
    for (size_t rule = 0; rule < rules.size(); ++rule) {
        // A rename that matches nothing shows in the keys. A rule that should have changed values does not.
        const bool matters = !plan.outcomes[rule].problem.empty() || changesTensors(rules[rule]);
        if (const std::string problem = ruleProblem(plan, rule); !problem.empty()) {
            const std::string& why = *note++;
            if (matters && !plan.outcomes[rule].blocksExport) {
                doubts.push_back({.about = "rule", .why = why, .rules = {rule}, .subject = problem});
            }
        }
    }
}

/// Whether it drops nothing but further names of tensors that load, which cannot be wrong.
bool dropsOnlyAliases(const Plan& plan, size_t rule)
{
    if (!std::holds_alternative<DropRule>(plan.rules[rule].action) || plan.outcomes[rule].hits == 0) {
        return false;
    }
    std::unordered_set<const Recipe*> dropped;
    const std::vector<NamedTensor>& weights = plan.checkpoint->weights();
    for (size_t source = 0; source < weights.size(); ++source) {
        if (plan.sources[source].dropped && plan.sources[source].rules[0] == rule) {
            dropped.insert(weights[source].tensor.get());
        }
    }
    const bool dropsAny = !dropped.empty();
    for (size_t source = 0; source < weights.size(); ++source) {
        if (plan.sources[source].status == Status::Matched) {
            dropped.erase(weights[source].tensor.get());
        }
    }
    return dropsAny && dropped.empty();
}

void addGuesses(const Plan& plan, Doubts& doubts)
{
    const Rules& rules = plan.rules;
    for (size_t rule = 0; rule < rules.size(); ++rule) {
        const std::string& note = rules[rule].note;
        if (!note.starts_with(uncertainMark) || dropsOnlyAliases(plan, rule)) {
            continue;
        }
        if (rule > 0 && rules[rule - 1].note == note &&
            !dropsOnlyAliases(plan, rule - 1)) { // one guess may take several rules
            doubts.back().rules.push_back(rule);
        } else {
            doubts.push_back({.about = "guessed_rule",
                              .why = fmt::format("Rule {} is a guess{}: {}", rule + 1,
                                                 rules[rule].enabled ? "" : ", and is switched off",
                                                 note.substr(uncertainMark.size())),
                              .rules = {rule}});
        }
    }
}

void addQuestions(const Plan& plan, Doubts& doubts)
{
    for (const Finding& question : openQuestions(plan)) {
        doubts.push_back({.about = std::string(idOf(question.cause)),
                          .why = question.why,
                          .targets = question.targets,
                          .keys = question.modelKeys});
    }
}

void addFlatOrder(const Plan& plan, Doubts& doubts)
{
    std::vector<size_t> rules;
    for (size_t rule = 0; rule < plan.rules.size(); ++rule) {
        if (kindName(plan.rules[rule]) == "unflatten") {
            rules.push_back(rule);
        }
    }
    Doubt doubt{"flat_order",
                "These keys were cut out of flat parameters in the model's order, and nothing shows whether the code "
                "that was trained declared them in that order",
                targetsWhere(plan, [&rules](const Target& target) {
                    return target.status == Status::Matched &&
                           std::ranges::find_first_of(target.rules, rules) != target.rules.end();
                })};
    if (doubt.targets.empty()) {
        return;
    }
    // So that a decision lapses when the order or a size changes. Keys that do not load take their places too.
    for (const Target& target : plan.targets) {
        doubt.subject += fmt::format("{} {} ", target.key, target.expected ? target.expected->count() : 0);
    }
    doubts.push_back(std::move(doubt));
}

void addUnproven(const Plan& plan, Doubts& doubts)
{
    if (plan.unverified > 0) {
        doubts.push_back({"unknown_shape", "The error gives no shape for these keys, so they are unverified",
                          targetsWhere(plan, &Target::isUnverified)});
    }
    addFlatOrder(plan, doubts);
    if (std::vector<size_t> ported = portedTargets(plan); !ported.empty()) {
        doubts.push_back({"names_only",
                          "These keys come from another codebase, and only their names and shapes were checked; those "
                          "cannot show a norm that is stored minus one, or rows in a different order",
                          std::move(ported)});
    }
}

/// An example closes the doubts about how keys are made, and raises one where this checkpoint is not like it.
void weighProof(const Plan& plan, const std::vector<Proven>& proven, Doubts& doubts)
{
    std::unordered_set<std::string_view> provenModules;
    for (size_t target = 0; target < proven.size(); ++target) {
        if (proven[target] >= Proven::AtOtherSize) {
            provenModules.insert(parentPath(plan.targets[target].key));
        }
    }
    const auto followsItsWeight = [&](size_t target) {
        const std::string& key = plan.targets[target].key;
        return proven[target] == Proven::Unconfirmed && provenModules.contains(parentPath(key)) &&
               (lastSegment(key) == "bias" || lastSegment(key) == "num_batches_tracked");
    };
    for (Doubt& doubt : doubts) {
        if (doubt.about == "names_only") {
            std::vector<size_t> left = doubt.targets;
            std::erase_if(left, [&](size_t target) {
                return proven[target] >= Proven::AtOtherSize || proven[target] == Proven::Refuted ||
                       followsItsWeight(target);
            });
            doubt.isProven = left.empty();
            doubt.targets = left.empty() ? doubt.targets : left;
        } else {
            doubt.isProven = doubt.about != idOf(Cause::TiedApart) && settles(proven, plan, doubt.targets);
        }
    }
    const auto add = [&](Proven level, const char* about, const char* why) {
        std::vector<size_t> targets =
            targetsWhere(plan, [](const Target& target) { return target.status == Status::Matched; });
        std::erase_if(targets, [&](size_t target) {
            const auto holdsIt = [&](const Doubt& doubt) {
                return doubt.about == "names_only" && !doubt.isProven &&
                       std::ranges::binary_search(doubt.targets, target);
            };
            return proven[target] != level || std::ranges::any_of(doubts, holdsIt);
        });
        if (!targets.empty()) {
            doubts.push_back({about, why, std::move(targets)});
        }
    };
    add(Proven::AtOtherSize, "other_size",
        "The rules for these keys hold sizes or layer numbers of their example, and this checkpoint has another width "
        "or depth; check that those still hold");
    add(Proven::Refuted, "unexplained",
        "When the rules were checked by value, they did not give these keys the values that were expected");
    add(Proven::No, "not_in_example", "When the rules were checked by value, no key was made as these are");
}

} // namespace

bool isAboutProof(const Doubt& doubt)
{
    return doubt.about == "other_size" || doubt.about == "unexplained" || doubt.about == "not_in_example";
}

void nameKeys(const Plan& plan, Doubt& doubt)
{
    std::vector<std::string_view> keys;
    keys.reserve(doubt.targets.size() + doubt.sources.size());
    for (const size_t target : doubt.targets) {
        keys.emplace_back(plan.targets[target].key);
    }
    for (const size_t source : doubt.sources) {
        keys.emplace_back(plan.sourceKey(source));
    }
    constexpr size_t mostFolds = 2;
    const std::vector<std::string> folds = foldedNamesOf(keys);
    doubt.keys = folds.size() > mostFolds ? fmt::format("{} keys, such as {}", keys.size(), folds[0]) : listSome(folds);
}

Doubts doubtsAbout(const Plan& plan, const Selection& written, const std::vector<Proven>& proven,
                   bool haveOutputsAgreed, const Observations& observations)
{
    Doubts doubts = observedDoubts(plan, observations);
    addReadersDoubts(plan, doubts);
    addRuleDoubts(plan, doubts);
    addGuesses(plan, doubts);
    std::ranges::move(companionDoubts(plan, written), std::back_inserter(doubts));
    std::ranges::move(leftBehindDoubts(plan), std::back_inserter(doubts));
    std::ranges::move(surroundingDoubts(plan, haveOutputsAgreed), std::back_inserter(doubts));
    Doubts byNames;
    addQuestions(plan, byNames);
    addUnproven(plan, byNames);
    if (!proven.empty()) {
        weighProof(plan, proven, byNames);
    }
    std::ranges::move(byNames, std::back_inserter(doubts));

    DistinctIds ids;
    for (Doubt& doubt : doubts) {
        doubt.id = ids.next(doubt.about);
        if (doubt.keys.empty()) {
            nameKeys(plan, doubt);
        }
    }
    return doubts;
}

} // namespace ckptscope
