#include "app/cli/commands.h"
#include "app/cli/findings.h"
#include "app/cli/remedies.h"
#include "app/cli/terminal.h"
#include "core/export/destination.h"
#include "core/io/platform/atomic_output.h"
#include "core/learn/advice.h"
#include "core/remap/decided_rules.h"
#include "core/remap/lean_plan.h"
#include "core/remap/report.h"
#include "core/remap/rule_json.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>

namespace ckptscope::cli {
namespace {

Answers parseAnswers(const std::vector<std::string>& texts)
{
    Answers answers;
    for (const std::string& text : texts) {
        const size_t sign = text.find('=');
        const auto number = sign == std::string::npos ? std::nullopt : parseNatural(text.substr(sign + 1));
        if (!number || *number == 0 || !answers.emplace(text.substr(0, sign), *number - 1).second) {
            throw Error(ErrorKind::BadArgument, "--answer " + text,
                        "it is not a question's id and the number of one answer",
                        "Copy one such as rotary=2 from what `ckptscope suggest` prints");
        }
    }
    return answers;
}

/// An answer that leaves things as they are adds no rule, so only a decision can keep it.
void recordAnswers(const AnsweredGuess& answered, const Plan& result, Decisions& decisions)
{
    std::optional<Verdict> verdict;
    for (size_t index = 0; index < answered.choices.size(); ++index) {
        const Finding& question = answered.guess.suggestions[index];
        if (const auto& choice = answered.choices[index]; choice.isAnswered) {
            verdict = verdict ? verdict : verdictAsItStands(result, decisions);
            if (const Doubt* doubt = verdict->doubtFor(question)) {
                record(decisions, decide(result, *doubt, question.fixes[choice.fix].label));
            }
        }
    }
}

Json guessJson(const Plan& plan, const AnsweredGuess& answered, const Plan& result, const Verdict& verdict)
{
    const BestGuess& guess = answered.guess;
    Json json{{"suggestions", Json::array()},
              {"unexplained", Json::array()},
              {"rules", Json::array()},
              {"loaded_share", result.loadedShare()},
              {"verdict", verdictJson(result, verdict, withFlags)}};
    for (const auto& [name, findings] :
         {std::pair("suggestions", &guess.suggestions), std::pair("unexplained", &guess.unexplained)}) {
        for (const Finding& finding : *findings) {
            json[name].push_back(findingJson(plan, finding));
        }
    }
    for (size_t index = 0; index < answered.choices.size(); ++index) {
        const auto& choice = answered.choices[index];
        json["suggestions"][index]["id"] = choice.id.empty() ? Json() : Json(choice.id);
        json["suggestions"][index]["taken"] = choice.fix + 1;
    }
    std::ranges::transform(guess.rules, std::back_inserter(json["rules"]),
                           [](const Rule& rule) { return ruleJson(rule); });
    return json;
}

void printGuess(const AnsweredGuess& answered, const Plan& result, const Verdict& verdict, const ValueFindings& values)
{
    const BestGuess& guess = answered.guess;
    printLine(guess.suggestions.empty() ? "There is nothing to suggest."
                                        : "Suggestions, each building on those above it:");
    for (size_t index = 0; index < guess.suggestions.size(); ++index) {
        printFinding(guess.suggestions[index], answered.choices[index]);
    }
    if (!guess.unexplained.empty()) {
        printLine();
        printLine("No rule is suggested for:");
        std::ranges::for_each(guess.unexplained, [](const Finding& finding) { printFinding(finding); });
    }
    printLine();
    printVerdict(verdict);
    printLine(
        fmt::format("{}{}. {}", guess.suggestions.empty() ? "" : "With these, ", loadedText(result), values.text()));
}

void warnOfGuesses(const AnsweredGuess& answered)
{
    for (size_t index = 0; index < answered.choices.size(); ++index) {
        const Finding& finding = answered.guess.suggestions[index];
        if (finding.confidence == Confidence::Question && !answered.choices[index].isAnswered) {
            printWarning(fmt::format("Uncertain{}{}: {}. Best guess: {}", finding.modelKeys.empty() ? "" : ", for ",
                                     finding.modelKeys, finding.why, finding.fixes[0].label) +
                         (finding.fixes[0].root ? ", which takes --root " + rootName(*finding.fixes[0].root) : ""));
        }
    }
}

} // namespace

int runSuggest(const SuggestArguments& arguments)
{
    const bool printsRules = arguments.output == "-";
    const bool writesRules = arguments.output && !printsRules;
    if (printsRules && arguments.json) {
        throw Error(ErrorKind::BadArgument, {}, "-o - and --json both write to standard output",
                    "Leave out one of the two; the JSON has the rules in it");
    }
    const Answers answers = parseAnswers(arguments.answers);
    auto loaded = arguments.inputs.load();
    const Plan& plan = loaded.plan;
    if (writesRules) {
        const std::vector<std::string>& files = arguments.inputs.rules.files;
        refuseOverwritingInput(*arguments.output, inputsOf(plan, {.otherInputs = {files.begin(), files.end()}}));
        requireFree(*arguments.output, arguments.force);
    }
    const auto [answered, values] =
        arguments.namesOnly ? ValueGuess{guessWithAnswers(plan, answers)} : guessWithValues(plan, answers);
    const Plan result = makeLeanPlan(plan.checkpoint, plan.model, answered.guess.rules);
    recordAnswers(answered, result, loaded.decisions);
    const DecidedRules file{
        result.rules, arguments.inputs.withAccepted(result, withUsefulProof(result, loaded.decisions, values.proof))};
    if (writesRules) {
        writeFileAtomically(*arguments.output, decidedRulesText(file, folderOf(*arguments.output)), arguments.force);
    }
    if (printsRules) {
        printText(decidedRulesText(file));
    } else if (const Verdict verdict = verdictAsItStands(result, file.decisions); !printReport(
                   arguments.json, [&, &guess = answered] { return guessJson(plan, guess, result, verdict); })) {
        printGuess(answered, result, verdict, values);
    }
    if (arguments.output) {
        warnOfGuesses(answered);
    }
    if (writesRules) {
        printRemark(fmt::format("Wrote {}: {}", *arguments.output, counted(std::ssize(file.rules), "rule")));
    }
    return exitDone;
}

} // namespace ckptscope::cli
