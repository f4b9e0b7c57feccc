#include "core/remap/averaging.h"

#include "core/formats/runs/steps.h"
#include "core/io/error.h"
#include "core/remap/rule_json.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <span>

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

/// Oldest first. Throws an Error if the folder has several such series.
std::vector<Step> numberedFiles(const FolderPtr& folder)
{
    static const RE2 numbered(R"((\D*)(\d{1,18})(.*\.(?:pt|pth|ckpt|bin|safetensors)))");
    // Shards and ranks are parts of one step, and the others are no steps at all.
    static const RE2 other("(?i)-of-|rank|shard|part|consolidated|rng|random|optim|best|avg|ave");
    std::map<std::string, std::vector<Step>> series;
    for (const std::string& name : folder->list()) {
        std::string before;
        std::string digits;
        std::string after;
        if (RE2::FullMatch(name, numbered, &before, &digits, &after) && !RE2::PartialMatch(name, other)) {
            RE2::GlobalReplace(&after, R"(=[\d.]+)", "="); // a loss
            series[fmt::format("{}#{}", before, after)].push_back({name, parseNatural(digits), {folder, name}});
        }
    }
    std::erase_if(series, [](const auto& each) { return each.second.size() < 2; });
    if (series.size() > 1) {
        throw Error(ErrorKind::BadArgument, folder->path(),
                    fmt::format("it has several series of steps, such as '{}' and '{}'", series.begin()->second[0].name,
                                series.rbegin()->second[0].name),
                    "Name the checkpoints to average");
    }
    std::vector<Step> steps = series.empty() ? std::vector<Step>() : series.begin()->second;
    std::ranges::stable_sort(steps, {}, &Step::number);
    return steps;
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

std::vector<AveragedMember> lastSteps(const std::filesystem::path& run, const OpenOptions& options, size_t count)
{
    const Location location = locate(run);
    const auto isNumbered = [](const Step& step) { return step.number.has_value(); };
    const bool isRun =
        !location.file.empty() || options.step || std::ranges::count_if(listSteps(location.folder), isNumbered) >= 2;
    const StepSelection selection =
        isRun ? openCheckpoint(run, options)->contents().steps : StepSelection{numberedFiles(location.folder)};
    std::vector<const Step*> steps;
    if (isRun) {
        steps = trainersSteps(selection);
    } else {
        std::ranges::transform(selection.all, std::back_inserter(steps), [](const Step& step) { return &step; });
    }
    if (const auto chosen = std::ranges::find(steps, selection.chosen, &Step::name); chosen != steps.end()) {
        std::erase_if(steps, [last = (*chosen)->number](const Step* step) { return step->number > last; });
    }
    if (steps.size() < count) {
        throw Error(ErrorKind::BadArgument, run,
                    fmt::format("it has {} to average, and not {}", counted(std::ssize(steps), "numbered step"), count),
                    "Give a run's folder and a smaller number, or name the checkpoints");
    }
    std::vector<AveragedMember> members;
    for (size_t index = steps.size() - count; index < steps.size(); ++index) {
        const Step& step = *steps[index];
        if (index > 0 && steps[index - 1]->number == step.number) {
            throw Error(ErrorKind::BadArgument, run,
                        fmt::format("'{}' and '{}' are both step {}", steps[index - 1]->name, step.name, *step.number),
                        "Name the checkpoints to average");
        }
        members.push_back({isRun ? run : run / step.name,
                           {options.root, isRun ? std::optional(step.name) : std::nullopt, options.useMasters}});
    }
    return members;
}

} // namespace ckptscope
