#include "app/cli/commands.h"
#include "app/cli/findings.h"
#include "app/cli/terminal.h"
#include "core/export/destination.h"
#include "core/io/atomic_output.h"
#include "core/io/text.h"
#include "core/remap/report.h"
#include "core/remap/rule_json.h"
#include "core/remap/rules_file.h"

#include <fmt/format.h>

namespace ckptscope::cli {
namespace {

Json guessJson(const Plan& plan, const BestGuess& guess, const Plan& result)
{
    Json json{{"suggestions", Json::array()},
              {"unexplained", Json::array()},
              {"rules", Json::array()},
              {"loaded_share", result.loadedShare()}};
    for (const auto& [name, findings] :
         {std::pair("suggestions", &guess.suggestions), std::pair("unexplained", &guess.unexplained)}) {
        for (const Finding& finding : *findings) {
            json[name].push_back(findingJson(plan, finding));
        }
    }
    std::ranges::transform(guess.rules, std::back_inserter(json["rules"]),
                           [](const Rule& rule) { return ruleJson(rule); });
    return json;
}

void printGuess(const BestGuess& guess, const Plan& result)
{
    printLine(guess.suggestions.empty() ? "There is nothing to suggest."
                                        : "Suggestions, each building on those above it:");
    std::ranges::for_each(guess.suggestions, printFinding);
    if (!guess.unexplained.empty()) {
        printLine();
        printLine("No rule is suggested for:");
        std::ranges::for_each(guess.unexplained, printFinding);
    }
    printLine();
    printLine(fmt::format("{}{}. Names and shapes were compared; values were not.",
                          guess.suggestions.empty() ? "" : "With these, ", loadedText(result)));
}

} // namespace

int runSuggest(const SuggestArguments& arguments)
{
    const Plan& plan = arguments.inputs.plan();
    if (arguments.output) {
        const std::vector<std::string>& files = arguments.inputs.rules.files;
        refuseOverwritingInput(*arguments.output, inputsOf(plan, {.otherInputs = {files.begin(), files.end()}}));
        requireFree(*arguments.output, arguments.force);
    }
    const BestGuess guess = guessRules(plan);
    const Plan result = makePlan(plan.checkpoint, plan.model, guess.rules);
    if (arguments.output) {
        writeFileAtomically(*arguments.output, rulesText(guess.rules, folderOf(*arguments.output)), arguments.force);
    }
    if (arguments.json) {
        printJson(guessJson(plan, guess, result), 2);
    } else {
        printGuess(guess, result);
    }
    if (arguments.output) {
        for (const Finding& finding : guess.suggestions) {
            if (finding.confidence == Confidence::Question) {
                printWarning(fmt::format("Uncertain{}{}: {}. Best guess: {}", finding.modelKeys.empty() ? "" : ", for ",
                                         finding.modelKeys, finding.why, finding.fixes[0].label) +
                             (finding.fixes[0].root ? ", which takes --root " + rootName(*finding.fixes[0].root) : ""));
            }
        }
        printRemark(fmt::format("Wrote {}: {}", *arguments.output, counted(std::ssize(guess.rules), "rule")));
    }
    return exitDone;
}

} // namespace ckptscope::cli
