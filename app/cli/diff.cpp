#include "app/cli/commands.h"
#include "app/cli/findings.h"
#include "app/cli/remedies.h"
#include "app/cli/terminal.h"
#include "core/io/parallel.h"
#include "core/io/platform/memory.h"
#include "core/remap/feeders.h"
#include "core/remap/report.h"
#include "core/tensor/fold.h"
#include "core/text/wording.h"

#include <fmt/format.h>

namespace ckptscope::cli {
namespace {

Json targetJson(const Plan& plan, const Target& target, Evidence evidence)
{
    Json json{{"key", target.key},
              {"status", namesOf(target.status).id},
              {"sources", plan.sourceKeys(target)},
              {"shape", target.expected->shape()},
              {"dtype", infoOf(target.expected->dtype()).name}};
    if (!target.expected->hasShape()) {
        json["shape"] = nullptr;
        json["dtype"] = nullptr;
        json["unverified"] = target.isUnverified();
    }
    if (target.tensor) {
        json["source_shape"] = target.tensor->shape();
        json["source_dtype"] = infoOf(target.tensor->dtype()).name;
    }
    if (target.tensor && !plan.checkpoint->added().empty()) {
        json["fed_by"] = feederOf(plan, target);
    }
    for (const size_t rule : target.rules) {
        json["rules"].push_back(rule + 1);
    }
    if (!target.reason.empty()) {
        json["reason"] = target.reason;
    }
    json["evidence"] = idOf(evidence);
    return json;
}

/// The checkpoint's name for a group of model keys, or the rules' name for a group of checkpoint keys.
std::string otherName(const Plan& plan, const KeyGroup& group)
{
    const size_t first = group.members.front();
    const std::string_view example = group.members.size() > 1 ? "e.g. " : "";
    if (!group.inModel) {
        const auto& renamed = plan.sources[first].finalKey;
        return renamed && renamed != plan.sourceKey(first) ? fmt::format("{}to {}", example, *renamed) : "";
    }
    const auto keys = plan.sourceKeys(plan.targets[first]);
    const bool sameName = keys.empty() || keys == std::vector{plan.targets[first].key};
    return sameName ? "" : fmt::format("{}from {}", example, listSome(keys));
}

Json differencesJson(const Plan& plan)
{
    Json groups = Json::array();
    for (const KeyGroup& group : groupDifferences(plan)) {
        groups.push_back({{"status", namesOf(group.status).id},
                          {"keys", group.name},
                          {"count", group.members.size()},
                          {"detail", group.detail},
                          {"other", otherName(plan, group)}});
    }
    return groups;
}

Json diffJson(const Plan& plan, const Diagnosis& diagnosis, const Verdict& verdict)
{
    Json counts;
    for (const Status status : allStatuses) {
        counts[std::string(namesOf(status).id)] = plan.keys[status];
    }
    Json rules = Json::array();
    for (size_t i = 0; i < plan.rules.size(); ++i) {
        rules.push_back(
            {{"rule", kindName(plan.rules[i])}, {"text", describe(plan.rules[i])}, {"hits", plan.outcomes[i].hits}});
        if (const std::string problem = ruleProblem(plan, i); !problem.empty()) {
            rules.back()["problem"] = problem;
        }
    }
    Json unexpected = Json::array();
    Json dropped = Json::array();
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        if (plan.sources[source].targets.empty()) {
            (plan.sources[source].dropped ? dropped : unexpected).push_back(plan.sourceKey(source));
        }
    }
    Json findings = Json::array();
    for (const Finding& finding : diagnosis.findings) {
        findings.push_back(findingJson(plan, finding));
    }
    return {{"checkpoint", headingJson(*plan.checkpoint)},
            {"model", headingJson(*plan.model)},
            {"counts", std::move(counts)},
            {"unverified", plan.unverified},
            {"loaded_share", plan.loadedShare()},
            {"rules", std::move(rules)},
            {"notes", notesOn(plan)},
            {"findings", std::move(findings)},
            {"verdict", verdictJson(plan, verdict, withFlags)},
            {"keys", LongList::mark()},
            {"unexpected", std::move(unexpected)},
            {"dropped", std::move(dropped)},
            {"differences", differencesJson(plan)},
            {"outcome", outcomeText(plan)}};
}

void printDifferences(const Plan& plan)
{
    const std::vector<KeyGroup> groups = groupDifferences(plan);
    for (const Status status : allStatuses) {
        std::vector<std::vector<std::string>> rows;
        for (const KeyGroup& group : groups) {
            if (group.status == status) {
                rows.push_back({"  " + group.name, group.detail, otherName(plan, group)});
            }
        }
        if (!rows.empty()) {
            printLine();
            printLine(fmt::format("{} {} {}", namesOf(status).symbol, plan.keys[status], namesOf(status).label),
                      status);
            printTable(rows);
        }
    }
}

void printFeeders(const Plan& plan)
{
    for (const Feeder& feeder : feedersOf(plan)) {
        printLine();
        printLine(fmt::format("{} from {}", counted(std::ssize(feeder.targets), "key"), feeder.text()));
        std::vector<std::string> keys;
        std::ranges::for_each(feeder.targets, [&](size_t target) { keys.push_back(plan.targets[target].key); });
        std::ranges::for_each(foldedNames(keys), [](const std::string& name) { printLine("  " + name); });
    }
}

void printComparison(const Plan& plan, const Diagnosis& diagnosis)
{
    printHeading("checkpoint ", *plan.checkpoint, "--root");
    printHeading("model ", *plan.model, "--model-root");
    std::vector<std::vector<std::string>> rules;
    rules.reserve(plan.rules.size());
    for (size_t i = 0; i < plan.rules.size(); ++i) {
        rules.push_back({fmt::format("rule {}", i + 1), std::string(kindName(plan.rules[i])), describe(plan.rules[i]),
                         plan.rules[i].enabled ? counted(plan.outcomes[i].hits, "key") : "off"});
    }
    printTable(rules);
    printFeeders(plan);
    printDifferences(plan);
    if (!diagnosis.findings.empty()) {
        printLine();
        printLine("Why, and what would fix it (`ckptscope suggest -o rules.json` writes the rules):");
        std::ranges::for_each(diagnosis.findings, [](const Finding& finding) { printFinding(finding); });
    }
}

void printConclusion(const Plan& plan, const Verdict& verdict)
{
    printLine();
    for (const std::string& note : notesBeside(verdict, notesOn(plan))) {
        printLine("note: " + note);
    }
    printVerdict(verdict);
    // Green only where nothing is left to settle.
    printLine(outcomeText(plan) + ".", plan.hasProblems()     ? Status::Missing
                                       : verdict.open.empty() ? Status::Matched
                                                              : Status::Unexpected);
    printLine("Names and shapes were compared; values were not.");
}

} // namespace

int runDiff(const DiffArguments& arguments)
{
    giveBackLargeBlocks();
    PlanInputs inputs = arguments.inputs;
    inputs.checkpoint.options.needsOnlyWeights = inputs.modelOptions.needsOnlyWeights = true;
    const auto loaded = inputs.load();
    const Plan& plan = loaded.plan;
    Diagnosis diagnosis;
    Verdict verdict;
    parallelFor(2, defaultThreadCount(), [&](size_t job, unsigned /*thread*/) {
        if (job == 1) {
            diagnosis = diagnose(plan);
            if (!arguments.json) { // with very many keys, this too takes as long as the verdict
                printComparison(plan, diagnosis);
            }
        } else {
            verdict = verdictAsItStands(plan, inputs.withAccepted(plan, loaded.decisions));
        }
    });
    const auto keyJson = [&](size_t index) { return targetJson(plan, plan.targets[index], verdict.evidence[index]); };
    if (!printReport(arguments.json, [&] { return diffJson(plan, diagnosis, verdict); },
                     {plan.targets.size(), keyJson})) {
        printConclusion(plan, verdict);
    }
    return plan.hasProblems() ? exitFoundSomething : exitDone;
}

} // namespace ckptscope::cli
