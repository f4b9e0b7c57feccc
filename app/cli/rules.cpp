#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/remap/decided_rules.h"
#include "core/remap/report.h"
#include "core/translate/funasr_strings.h"
#include "core/translate/python_function.h"
#include "core/translate/shell_command.h"

namespace ckptscope::cli {
namespace {

std::string textOf(const Plan& plan, const Decisions& decisions, const RulesArguments& arguments)
{
    ExportOptions exporting = suggestedExport(plan);
    exporting.decisions = decisions;
    switch (arguments.form) {
    case RulesForm::Command:
        return exportCommand(plan, {arguments.inputs.checkpoint.options, arguments.inputs.modelOptions, exporting});
    case RulesForm::Python: return pythonFunction(plan);
    case RulesForm::FunAsr: return settingsText(toFunAsr(plan));
    case RulesForm::File: break;
    }
    return decidedRulesText({plan.rules, decisions});
}

} // namespace

int runRules(const RulesArguments& arguments)
{
    const auto loaded = arguments.inputs.load();
    const Plan& plan = loaded.plan;
    printText(textOf(plan, arguments.inputs.withAccepted(plan, loaded.decisions), arguments));
    std::ranges::for_each(ruleNotes(plan), printWarning);
    return exitDone;
}

} // namespace ckptscope::cli
