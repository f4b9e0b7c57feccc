#include "app/cli/commands.h"

#include "app/cli/terminal.h"
#include "core/export/choice.h"
#include "core/export/verdict/verdict.h"
#include "core/io/error.h"
#include "core/io/parallel.h"
#include "core/model/model.h"
#include "core/remap/decided_rules.h"
#include "core/remap/quantization.h"
#include "core/text/strings.h"

namespace ckptscope::cli {

void requireFree(const std::filesystem::path& output, bool force)
{
    if (std::error_code ignored; exists(output, ignored) && !(force && is_regular_file(output, ignored))) {
        throw Error(ErrorKind::Refused, output, "it already exists",
                    "Choose another name, or replace a file with --force");
    }
}

void printText(std::string_view text)
{
    for (const std::string_view line : split(text.substr(0, text.size() - 1), '\n')) {
        printLine(line);
    }
}

PlanInputs::Loaded PlanInputs::load() const
{
    if (!modelPath && rules.excludes) {
        throw Error(ErrorKind::BadArgument, {}, "--excludes names keys of the model, and there is no model",
                    "Give one, or leave out checkpoint keys with a drop rule in --rules");
    }
    DecidedRules loaded = loadDecidedRules(rules);
    std::array<CheckpointPtr, 2> sides;
    parallelFor(modelPath ? 2 : 1, defaultThreadCount(), [&](size_t side, unsigned /*thread*/) {
        sides[side] = side == 0 ? checkpoint.open() : openModel(*modelPath, modelOptions, nullptr);
    });
    Rules& all = loaded.rules;
    if (!averagedWith.empty()) {
        all = withAveraging(std::move(all), averagedWith, weights);
        // Here, so that a file that does not open is an error of its own.
        parallelFor(all.size(), defaultThreadCount(), [&all](size_t rule, unsigned /*thread*/) {
            if (const SourceRule* source = sourceRuleOf(all[rule]); source && !source->path.empty()) {
                source->openFile();
            }
        });

    } else if ((!rules.adapters.empty() || rules.loraAlpha) && needsDequantizingToMerge(*sides[0], all)) {
        all.insert(all.begin(), {DequantizeRule{}});
    }
    const auto decodesASource = [](const Rule& rule) {
        return !rule.source.empty() && std::holds_alternative<DequantizeRule>(rule.action);
    };
    if (rules.dequantize && std::ranges::any_of(all, decodesASource) && !quantizationOf(*sides[0])) {
        all.erase(all.begin()); // the flag was for that source
    }
    // Never freed, which would take a tenth of a large diff's time just before the process ends.
    static const Plan* kept = nullptr;
    kept = new Plan(makePlan(sides[0], followCheckpoint(sides[1], sides[0]), std::move(loaded.rules)));
    return {*kept, std::move(loaded.decisions)};
}

void PlanInputs::accept(const Plan& plan, ExportOptions& options) const
{
    const Verdict verdict = accepted.empty() ? Verdict() : verdictOn(plan, options);
    for (const std::string& id : accepted) {
        record(options.decisions, decide(plan, verdict.doubt(id)));
    }
}

Decisions PlanInputs::withAccepted(const Plan& plan, Decisions decisions) const
{
    ExportOptions options = optionsAsItStands(plan);
    options.decisions = std::move(decisions);
    accept(plan, options);
    return options.decisions;
}

} // namespace ckptscope::cli
