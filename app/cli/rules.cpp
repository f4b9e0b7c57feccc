#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/io/error.h"
#include "core/learn/reverse.h"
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

void printReversal(const Plan& plan)
{
    const Reversal reversal = reversalOf(plan);
    printText(decidedRulesText({reversal.rules}));
    std::ranges::for_each(reversal.losses, [](const Reversal::Loss& loss) { printWarning(loss.text()); });
    if (!reversal.losses.empty()) {
        printRemark("To take the keys that do not come back from the original, give it to the export as --model, and "
                    "add --fill model.");
    }
}

} // namespace

int runRules(const RulesArguments& arguments)
{
    if (arguments.reverse && arguments.form != RulesForm::File) {
        throw Error(ErrorKind::BadArgument, {}, "--reverse prints only a rules file",
                    "Save that, and give it to `ckptscope rules` with the converted checkpoint and --as");
    }
    const auto loaded = arguments.inputs.load();
    const Plan& plan = loaded.plan;
    if (arguments.reverse) {
        printReversal(plan);
    } else {
        printText(textOf(plan, arguments.inputs.withAccepted(plan, loaded.decisions), arguments));
    }
    std::ranges::for_each(ruleNotes(plan), printWarning);
    return exitDone;
}

} // namespace ckptscope::cli
