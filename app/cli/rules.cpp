#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/io/text.h"
#include "core/remap/report.h"
#include "core/remap/rules_file.h"
#include "core/translate/funasr_strings.h"
#include "core/translate/python_function.h"
#include "core/translate/shell_command.h"

namespace ckptscope::cli {
namespace {

std::string textOf(const Plan& plan, const RulesArguments& arguments)
{
    switch (arguments.form) {
    case RulesForm::Command:
        return exportCommand(
            plan, {arguments.inputs.checkpoint.options, arguments.inputs.modelOptions, suggestedExport(plan)});
    case RulesForm::Python: return pythonFunction(plan);
    case RulesForm::FunAsr: return settingsText(toFunAsr(plan));
    case RulesForm::File: break;
    }
    return rulesText(plan.rules);
}

} // namespace

int runRules(const RulesArguments& arguments)
{
    const Plan& plan = arguments.inputs.plan();
    const std::string text = textOf(plan, arguments);
    for (const std::string_view line : split(std::string_view(text).substr(0, text.size() - 1), '\n')) {
        printLine(line);
    }
    std::ranges::for_each(ruleNotes(plan), printWarning);
    return exitDone;
}

} // namespace ckptscope::cli
