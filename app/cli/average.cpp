#include "app/cli/commands.h"
#include "core/io/error.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace ckptscope::cli {
namespace {

std::vector<double> parseWeights(const std::string& text, size_t checkpoints)
{
    std::vector<double> weights;
    for (std::string_view item : split(text, ',')) {
        item = trimmed(item);
        item.remove_prefix(item.starts_with('+') ? 1 : 0);
        const auto [end, failure] = std::from_chars(item.data(), item.data() + item.size(), weights.emplace_back());
        if (failure != std::errc() || end != item.data() + item.size() || !std::isfinite(weights.back())) {
            throw Error(ErrorKind::BadArgument, {}, fmt::format("the weight '{}' is not a number", item),
                        "Write them like 0.7,0.3");
        }
    }
    if (weights.size() != checkpoints) {
        throw Error(
            ErrorKind::BadArgument, {},
            fmt::format("--weights has {} for {} checkpoints", counted(std::ssize(weights), "number"), checkpoints),
            "Give one for each, in their order");
    }
    return weights;
}

std::vector<AveragedMember> membersOf(const AverageArguments& arguments)
{
    const OpenOptions& options = arguments.exporting.inputs.checkpoint.options;
    if ((arguments.last > 0) != (arguments.paths.size() == 1)) {
        throw Error(ErrorKind::BadArgument, {},
                    arguments.last > 0 ? "--last takes the steps of one run"
                                       : "there is only one checkpoint to average",
                    "Give several checkpoints, or one run with --last");
    }
    if (arguments.last > 0) {
        return lastSteps(arguments.paths[0], options, arguments.last);
    }
    std::vector<AveragedMember> members;
    std::ranges::for_each(arguments.paths, [&](const std::string& path) { members.push_back({path, options}); });
    return members;
}

} // namespace

int runAverage(const AverageArguments& arguments)
{
    ExportArguments exporting = arguments.exporting;
    PlanInputs& inputs = exporting.inputs;
    inputs.averagedWith = membersOf(arguments);
    if (arguments.weights) {
        inputs.weights = parseWeights(*arguments.weights, inputs.averagedWith.size());
        std::ranges::rotate(inputs.weights, inputs.weights.end() - 1);
    }
    // The last is the plan's checkpoint, so that the counters and the config are its.
    inputs.checkpoint = {inputs.averagedWith.back().path, inputs.averagedWith.back().options};
    inputs.averagedWith.pop_back();
    return runExport(exporting);
}

} // namespace ckptscope::cli
