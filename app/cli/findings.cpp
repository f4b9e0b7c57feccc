#include "app/cli/findings.h"

#include "app/cli/terminal.h"
#include "core/remap/rule_json.h"

#include <fmt/format.h>

namespace ckptscope::cli {
namespace {

constexpr size_t mostRules = 30;

std::string_view confidenceId(Confidence confidence)
{
    return confidence == Confidence::Certain ? "certain" : confidence == Confidence::Question ? "question" : "none";
}

void printFix(const Fix& fix, std::string_view lead, std::string_view flag)
{
    const bool hasEffect = fix.effect.fixed + fix.effect.placed + fix.effect.kept + fix.effect.replaced > 0;
    printLine(fmt::format("    {}: {}{}{}{}", lead, fix.label,
                          fix.root ? fmt::format(", with --root {}", rootName(*fix.root)) : "",
                          hasEffect ? " (" + describe(fix.effect) + ")" : "", flag));
    for (const Rule& rule : std::span(fix.rules).first(std::min(fix.rules.size(), mostRules))) {
        printLine(fmt::format("      {} {}", kindName(rule), describe(rule)));
    }
    if (fix.rules.size() > mostRules) {
        printLine(fmt::format("      and {} more rules", fix.rules.size() - mostRules));
    }
}

} // namespace

void printFinding(const Finding& finding, const AnsweredGuess::Choice& choice)
{
    const bool showsBoth =
        !finding.checkpointKeys.empty() && !finding.modelKeys.empty() && finding.checkpointKeys != finding.modelKeys;
    printLine(fmt::format("  {}  {}{}{}", headingOf(finding),
                          showsBoth || finding.modelKeys.empty() ? finding.checkpointKeys : "", showsBoth ? " → " : "",
                          finding.modelKeys),
              finding.status);
    printLine("    " + finding.why + ".");
    for (size_t index = 0; index < finding.fixes.size(); ++index) {
        const std::string lead = index != choice.fix                          ? "or"
                                 : choice.isAnswered                          ? "your answer"
                                 : finding.confidence == Confidence::Certain  ? "certain"
                                 : finding.confidence == Confidence::Question ? "your decision; best guess"
                                                                              : "if that is meant";
        printFix(finding.fixes[index], lead,
                 choice.id.empty() ? "" : fmt::format("  [--answer {}={}]", choice.id, index + 1));
    }
}

void printVerdict(const Verdict& verdict)
{
    for (const Doubt& doubt : verdict.open) {
        printLine(fmt::format("doubt {}: {}", doubt.id, doubt.text()));
    }
    printLine(standingLine(verdict));
}

std::string standingLine(const Verdict& verdict)
{
    if (verdict.blocker) {
        return fmt::format("{}: {}.", standingText(verdict), verdict.blocker->cause());
    }
    if (verdict.open.empty()) {
        return standingText(verdict) + ".";
    }
    return fmt::format("{} ({}). export --strict refuses them, and --accept ID closes one.", standingText(verdict),
                       idsOf(verdict.open));
}

Json findingJson(const Plan& plan, const Finding& finding)
{
    Json json{{"cause", idOf(finding.cause)},
              {"why", finding.why},
              {"confidence", confidenceId(finding.confidence)},
              {"status", namesOf(finding.status).id},
              {"checkpoint", finding.checkpointKeys},
              {"model", finding.modelKeys},
              {"keys", Json::array()},
              {"sources", Json::array()},
              {"fixes", Json::array()}};
    for (const size_t target : finding.targets) {
        json["keys"].push_back(plan.targets[target].key);
    }
    for (const size_t source : finding.sources) {
        json["sources"].push_back(plan.sourceKey(source));
    }
    for (const Fix& fix : finding.fixes) {
        Json rules = Json::array();
        std::ranges::transform(fix.rules, std::back_inserter(rules), [](const Rule& rule) { return ruleJson(rule); });
        json["fixes"].push_back({{"label", fix.label},
                                 {"rules", std::move(rules)},
                                 {"position", fix.position ? Json(*fix.position) : Json()},
                                 {"root", fix.root ? Json(*fix.root) : Json()},
                                 {"needs_editing", fix.needsEditing},
                                 {"fixed", fix.effect.fixed}});
    }
    return json;
}

} // namespace ckptscope::cli
