#include "app/cli/plan_inputs.h"

#include "core/export/choice.h"
#include "core/export/verdict/verdict.h"
#include "core/io/error.h"
#include "core/io/parallel.h"
#include "core/model/model.h"
#include "core/remap/decided_rules.h"
#include "core/remap/lean_plan.h"
#include "core/remap/quantization.h"

namespace ckptscope::cli {

const std::vector<std::pair<std::string, DTypeChoice>>& dtypeChoices()
{
    static const std::vector<std::pair<std::string, DTypeChoice>> choices{{"fp32", DTypeChoice::Fp32},
                                                                          {"bf16", DTypeChoice::Bf16},
                                                                          {"fp16", DTypeChoice::Fp16},
                                                                          {"keep", DTypeChoice::Keep},
                                                                          {"model", DTypeChoice::Model}};
    return choices;
}

Plan PlanInputs::plan(Decisions& decisions) const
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
    decisions = std::move(loaded.decisions);
    return makeLeanPlan(sides[0], followCheckpoint(sides[1], sides[0]), std::move(all));
}

PlanInputs::Loaded PlanInputs::load() const
{
    // Never freed, which would take a tenth of a large diff's time just before the process ends.
    static const Plan* kept = nullptr;
    Decisions decisions;
    kept = new Plan(plan(decisions));
    return {*kept, std::move(decisions)};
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
