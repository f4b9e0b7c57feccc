#include "app/cli/commands.h"
#include "app/cli/for_program.h"
#include "app/cli/interruption.h"
#include "app/cli/terminal.h"
#include "core/export/destination.h"
#include "core/io/platform/atomic_output.h"
#include "core/io/platform/system.h"
#include "core/learn/proof.h"
#include "core/remap/decided_rules.h"
#include "core/remap/rule_json.h"
#include "core/text/wording.h"

#include <fmt/format.h>

namespace ckptscope::cli {
namespace {

Json verificationJson(const Verification& result)
{
    const Plan& plan = result.plan;
    const auto keysOf = [&plan](const std::vector<size_t>& targets) {
        Json keys = Json::array();
        std::ranges::transform(targets, std::back_inserter(keys),
                               [&plan](size_t target) { return plan.targets[target].key; });
        return keys;
    };
    Json json{{"agree", !result.fault},
              {"difference", result.difference},
              {"tolerance", result.tolerance},
              {"fault", nullptr},
              {"mends", Json::array()},
              {"layers", Json::array()},
              {"not_proven", keysOf(result.unproven)},
              {"random_weights", result.hasRandomWeights},
              {"runs", result.runs},
              {"rules", Json::array()},
              {"notes", result.notes}};
    if (const auto& fault = result.fault) {
        json["fault"] = {{"module", fault->module},        {"difference", fault->difference},
                         {"keys", keysOf(fault->targets)}, {"rules", Json::array()},
                         {"cause", fault->cause},          {"can_be_mended", fault->canBeMended}};
        std::ranges::for_each(fault->rules, [&json](size_t rule) { json["fault"]["rules"].push_back(rule + 1); });
    }
    for (const auto& [module, cause] : result.mends) {
        json["mends"].push_back({{"module", module}, {"cause", cause}});
    }
    for (const auto& [module, difference] : result.layers) {
        json["layers"].push_back({{"module", module}, {"difference", difference}});
    }
    std::ranges::transform(plan.rules, std::back_inserter(json["rules"]),
                           [](const Rule& rule) { return ruleJson(rule); });
    return json;
}

void refuseBadOutput(const VerifyArguments& arguments, const Plan& plan)
{
    const std::vector<std::string>& files = arguments.inputs.rules.files;
    ExportOptions others{.otherInputs = {files.begin(), files.end()}};
    for (const PythonModel* model : {&arguments.request.source, &arguments.request.model}) {
        std::ranges::move(inputsAtRisk(*model, *arguments.output), std::back_inserter(others.otherInputs));
    }
    refuseOverwritingInput(*arguments.output, inputsOf(plan, others));
    requireFree(*arguments.output, arguments.force);
}

} // namespace

int runVerify(const VerifyArguments& arguments)
{
    const Interruption interruption;
    const auto loaded = arguments.inputs.load();
    if (arguments.output) {
        refuseBadOutput(arguments, loaded.plan);
    }
    VerifyRequest request = arguments.request;
    request.checkpoint = loaded.plan.checkpoint;
    request.rules = loaded.plan.rules;
    request.stop = interruption.token();
    for (PythonModel* model : {&request.source, &request.model}) {
        model->interpreter = model->interpreter.empty() ? arguments.interpreter : model->interpreter;
    }
    if (isForProgram()) {
        request.host = [](const std::string& target, const std::string& step) {
            return askProgram({{"side", target}, {"step", step}});
        };
    } else if (isTerminal(stderr)) {
        request.progress = [](const std::string& doing) { printRemark(doing + "…"); };
    }
    Verification result;
    try {
        result = verifyPort(request);
    } catch (const PythonFailure& failure) {
        std::ranges::for_each(failure.lines().size() > 1 ? failure.lines() : std::vector<std::string>(), printRemark);
        throw;
    }
    const bool writesRules = arguments.output && (result.proof || !result.mends.empty());
    if (writesRules) {
        const Decisions decisions = result.proof ? withProof(loaded.decisions, *result.proof) : loaded.decisions;
        writeFileAtomically(*arguments.output,
                            decidedRulesText({result.plan.rules, decisions}, folderOf(*arguments.output)),
                            arguments.force);
    }
    if (!printReport(arguments.json, [&] { return verificationJson(result); })) {
        std::ranges::for_each(result.lines(), [](const std::string& line) { printLine(line); });
        if (result.fault && result.fault->canBeMended) {
            printLine("--fix -o FILE writes the rules that mend it.");
        }
    }
    if (writesRules) {
        printRemark(fmt::format("Wrote {}: {}, after {} of the model", *arguments.output,
                                counted(std::ssize(result.plan.rules), "rule"), counted(result.runs, "run")));
    }
    return result.fault ? exitFoundSomething : exitDone;
}

} // namespace ckptscope::cli
