#include "core/remap/averaging.h"

#include "core/formats/runs/steps.h"
#include "core/io/error.h"
#include "core/remap/rule_json.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

std::vector<const Step*> trainersSteps(const StepSelection& steps)
{
    const auto chosen = std::ranges::find(steps.all, steps.chosen, &Step::name);
    const auto newest = std::ranges::find_if(steps.all.rbegin(), steps.all.rend(),
                                             [](const Step& step) { return step.number.has_value(); });
    const std::string& like =
        chosen != steps.all.end() && !chosen->number && newest != steps.all.rend() ? newest->name : steps.chosen;
    std::vector<const Step*> found;
    for (const Step& step : steps.all) {
        if (step.number && isNamedByTrainer(step, like)) {
            found.push_back(&step);
        }
    }
    return found;
}

} // namespace

Rules withAveraging(Rules rules, const std::vector<AveragedMember>& others, const std::vector<double>& weights)
{
    const bool dequantizes = !rules.empty() && std::holds_alternative<DequantizeRule>(rules[0].action);
    auto place = rules.begin() + (dequantizes ? 1 : 0);
    const auto add = [&](Rule rule) { place = rules.insert(place, std::move(rule)) + 1; };
    for (const auto& [path, options] : others) {
        const Rule source = sourceRule(path, options, rules);
        add(source);
        if (dequantizes) {
            add({.action = rules[0].action, .enabled = rules[0].enabled, .source = sourceRuleOf(source)->name});
        }
    }
    add(parseRule({{"rule", "average"}, {"weights", weights}}));
    return rules;
}

std::vector<std::string> numberedSteps(const StepSelection& steps)
{
    std::vector<std::string> names;
    std::ranges::transform(trainersSteps(steps), std::back_inserter(names), &Step::name);
    return names;
}

std::vector<std::string> lastSteps(const Checkpoint& run, size_t count)
{
    const StepSelection& selection = run.contents().steps;
    std::vector<const Step*> steps = trainersSteps(selection);
    if (const auto chosen = std::ranges::find(steps, selection.chosen, &Step::name); chosen != steps.end()) {
        std::erase_if(steps, [last = (*chosen)->number](const Step* step) { return step->number > last; });
    }
    if (steps.size() < count) {
        throw Error(ErrorKind::BadArgument, run.path(),
                    fmt::format("it has {} to average, and not {}", counted(std::ssize(steps), "numbered step"), count),
                    "Give a run's folder and a smaller number, or name the checkpoints");
    }
    std::vector<std::string> names;
    for (size_t index = steps.size() - count; index < steps.size(); ++index) {
        if (index > 0 && steps[index - 1]->number == steps[index]->number) {
            throw Error(ErrorKind::BadArgument, run.path(),
                        fmt::format("'{}' and '{}' are both step {}", steps[index - 1]->name, steps[index]->name,
                                    *steps[index]->number),
                        "Name the checkpoints to average");
        }
        names.push_back(steps[index]->name);
    }
    return names;
}

} // namespace ckptscope
