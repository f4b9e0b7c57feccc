#include "core/remap/report.h"

#include "core/io/error.h"
#include "core/remap/quantization.h"
#include "core/remap/rules/working_set.h"
#include "core/tensor/fold_each.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace ckptscope {
namespace {

std::string detailOf(const Target& target)
{
    return target.reason.empty() && target.expected ? typeText(*target.expected) : target.reason;
}

std::string detailOf(const Plan& plan, size_t source)
{
    const SourceFate& fate = plan.sources[source];
    if (!fate.reason.empty()) {
        return fate.reason;
    }
    return typeText(*plan.checkpoint->weights()[source].tensor) + (fate.rules.empty() ? "" : ", renamed by a rule");
}

void addGroups(std::vector<KeyGroup>& groups, const Plan& plan, Status status, bool inModel,
               const std::vector<size_t>& keys)
{
    const auto keyAt = [&](size_t index) {
        const size_t key = keys[index];
        return inModel ? Fold{plan.targets[key].key, detailOf(plan.targets[key]), {key}}
                       : Fold{plan.sourceKey(key), detailOf(plan, key), {key}};
    };
    for (Fold& fold : foldEach(keys.size(), keyAt)) {
        groups.push_back({status, inModel, std::move(fold.name), std::move(fold.tag), std::move(fold.members)});
    }
}

/// Of a map rule; unset unless it moves this key.
std::optional<std::string> mappedBy(const Rule& rule, const std::string& key)
{
    const auto* map = rule.enabled ? std::get_if<MapRule>(&rule.action) : nullptr;
    RuleOutcome ignored;
    return map ? apply::rewritten(*compilePattern(map->syntax, map->from, map->to), key, ignored) : std::nullopt;
}

void addDtypeNotes(const Plan& plan, std::vector<std::string>& notes)
{
    std::map<std::pair<DType, DType>, int64_t> differing;
    for (const Target& target : plan.targets) {
        if (target.status == Status::Matched && target.expected && target.expected->dtype() != target.tensor->dtype() &&
            target.expected->hasShape()) {
            ++differing[{target.tensor->dtype(), target.expected->dtype()}];
        }
    }
    for (const auto& [dtypes, count] : differing) {
        notes.push_back(fmt::format("Another dtype in {}: {} in the checkpoint, {} in the model",
                                    counted(count, "matched key"), shortName(dtypes.first), shortName(dtypes.second)));
    }
}

} // namespace

std::vector<KeyGroup> groupDifferences(const Plan& plan)
{
    std::vector<KeyGroup> groups;
    for (const Status status : allStatuses) {
        std::vector<size_t> targets;
        for (size_t i = 0; i < plan.targets.size(); ++i) {
            if (plan.targets[i].status == status && status != Status::Matched) {
                targets.push_back(i);
            }
        }
        addGroups(groups, plan, status, true, targets);

        std::vector<size_t> sources;
        for (size_t i = 0; i < plan.sources.size(); ++i) {
            if (plan.sources[i].status == status && plan.sources[i].targets.empty()) {
                sources.push_back(i);
            }
        }
        addGroups(groups, plan, status, false, sources);
    }
    return groups;
}

std::string ruleProblem(const Plan& plan, size_t rule)
{
    const RuleOutcome& outcome = plan.outcomes[rule];
    return outcome.problem.empty() && outcome.hits == 0 && plan.rules[rule].enabled ? "it matches nothing"
                                                                                    : outcome.problem;
}

std::vector<std::string> ruleNotes(const Plan& plan)
{
    std::vector<std::string> notes;
    for (size_t i = 0; i < plan.rules.size(); ++i) {
        if (const std::string problem = ruleProblem(plan, i); !problem.empty()) {
            notes.push_back(
                fmt::format("Rule {} ({} {}): {}", i + 1, kindName(plan.rules[i]), describe(plan.rules[i]), problem));
        }
    }
    return notes;
}

std::string unverifiedNote(const Plan& plan)
{
    std::vector<std::string> keys;
    for (const Target& target : plan.targets) {
        if (target.isUnverified()) {
            keys.push_back(target.key);
        }
    }

    return fmt::format("Unverified, since the error gives no shape: {} ({})", counted(plan.unverified, "matched key"),
                       listSome(foldedNames(keys)));
}

void refuseBrokenPlan(const Plan& plan)
{
    for (size_t rule = 0; rule < plan.rules.size(); ++rule) {
        if (plan.outcomes[rule].blocksExport) {
            throw Error(ErrorKind::Refused, {},
                        fmt::format("rule {} cannot apply: {}", rule + 1, ruleProblem(plan, rule)), "Correct it first");
        }
    }
    for (const Target& target : plan.targets) {
        if (target.status == Status::Conflict || target.status == Status::Unreadable) {
            throw Error(ErrorKind::Refused, {},
                        fmt::format("'{}' is {}: {}", target.key, namesOf(target.status).label, target.reason),
                        "Correct or drop that first");
        }
    }
}

std::vector<std::string> notesOn(const Plan& plan)
{
    std::vector<std::string> notes = plan.checkpoint->warnings();
    if (plan.model) {
        for (const std::string& warning : plan.model->warnings()) {
            notes.push_back("In the model: " + warning);
        }
    }
    std::ranges::move(ruleNotes(plan), std::back_inserter(notes));
    addDtypeNotes(plan, notes);
    if (plan.unverified > 0) {
        notes.push_back(unverifiedNote(plan));
    }

    const size_t inCheckpoint = plan.checkpoint->extraState().size();
    const size_t inModel = plan.model ? plan.model->extraState().size() : 0;
    if (inCheckpoint + inModel > 0) {
        notes.push_back(fmt::format("_extra_state entries are left out: {} in the checkpoint{}", inCheckpoint,
                                    plan.model ? fmt::format(", {} in the model", inModel) : ""));
    }
    return notes;
}

std::string shareText(double share)
{
    if (share <= 0 || share >= 1) {
        return share <= 0 ? "0%" : "100%";
    }
    return share < 0.001 ? "<0.1%" : share > 0.999 ? ">99.9%" : fmt::format("{:.1f}%", share * 100);
}

std::vector<std::string> unmatchedCounts(const Plan& plan)
{
    std::vector<std::string> counts;
    for (const Status status : allStatuses) {
        if (status != Status::Matched && plan.keys[status] > 0) {
            counts.push_back(fmt::format("{} {}", plan.keys[status], namesOf(status).label));
        }
    }
    return counts;
}

std::string outcomeText(const Plan& plan)
{
    std::string text = fmt::format("{} matched", plan.keys[Status::Matched]);
    text += plan.unverified > 0 ? fmt::format(" ({} unverified)", plan.unverified) : "";
    for (const std::string& count : unmatchedCounts(plan)) {
        text += ", " + count;
    }
    return text + ": " + loadedText(plan);
}

std::string loadedText(const Plan& plan)
{
    return fmt::format("{} of the model's {} load", shareText(plan.loadedShare()),
                       plan.countsParameters ? "parameters" : "keys");
}

std::vector<std::string> chainLines(const Plan& plan, const Stage& stage)
{
    return chainLinesWith(plan, stage,
                          [](const Rule& rule) { return fmt::format("{} {}", kindName(rule), describe(rule)); });
}

std::vector<std::string> chainLinesWith(const Plan& plan, const Stage& stage, std::string (*wordsFor)(const Rule&))
{
    const auto nameOf = [](const Stage& each) { return each.key + "  " + shapeText(each.tensor->shape()); };
    if (stage.kind != Stage::Kind::Rule) {
        return {nameOf(stage) + (stage.kind == Stage::Kind::Adapter ? ", of the adapter" : "")};
    }
    std::vector<std::string> lines = chainLinesWith(plan, *stage.inputs[0], wordsFor);
    std::vector<std::string> others;
    std::ranges::transform(stage.inputs.begin() + 1, stage.inputs.end(), std::back_inserter(others), &Stage::key);
    if (stage.inputs[0]->kind == Stage::Kind::Rule && stage.inputs[0]->rule == stage.rule) {
        lines.resize(lines.size() - 2);
    }
    std::string key = stage.inputs[0]->key;
    for (size_t rule = stage.firstMap.value_or(stage.rule); rule < stage.rule; ++rule) {
        if (const auto next = mappedBy(plan.rules[rule], key); next && *next != key) {
            key = *next;
            lines.push_back(fmt::format("↓ rule {}: {}", rule + 1, wordsFor(plan.rules[rule])));
            lines.push_back(nameOf({.key = key, .tensor = stage.tensor}));
        }
    }
    lines.push_back(fmt::format("↓ rule {}: {}{}", stage.rule + 1, wordsFor(plan.rules[stage.rule]),
                                others.empty() ? "" : "; with " + listSome(others, 2)));
    lines.push_back(nameOf(stage));
    return lines;
}

std::string summaryOf(const Checkpoint& checkpoint)
{
    const auto shapeless =
        std::ranges::count_if(checkpoint.weights(), [](const NamedTensor& each) { return !each.tensor->hasShape(); });
    if (shapeless > 0) {
        return fmt::format("{} · {}, {} of unknown shape", checkpoint.contents().format,
                           counted(std::ssize(checkpoint.weights()), "tensor"), shapeless);
    }
    const auto quantization = quantizationOf(checkpoint);
    const int64_t parameters = quantization ? quantization->parameters : checkpoint.parameters();
    return fmt::format(
        "{} · {} · {} {}{}{}", checkpoint.contents().format, counted(std::ssize(checkpoint.weights()), "tensor"),
        shortCount(parameters), quantization && quantization->undecoded > 0 ? "stored value" : "parameter",
        parameters == 1 ? "" : "s", quantization ? " · quantized with " + quantization->schemesText() : "");
}

std::string typeText(const Recipe& tensor)
{
    const bool unknown = tensor.dtype() == DType::Unknown && tensor.shape().empty();
    return unknown ? "unknown shape" : shapeText(tensor.shape()) + " " + shortName(tensor.dtype());
}

} // namespace ckptscope
