#include "core/export/destination.h"

#include "core/export/to_bucket.h"
#include "core/export/writers/writer.h"
#include "core/formats/runs/steps.h"
#include "core/formats/shards/weights_file.h"
#include "core/formats/table.h"
#include "core/io/error.h"
#include "core/io/platform/atomic_output.h"
#include "core/io/platform/system.h"
#include "core/remap/sources.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <utility>

namespace ckptscope {
namespace {

namespace fs = std::filesystem;

void refuseToLose(const fs::path& target, const std::vector<std::string>& foreign)
{
    if (!foreign.empty()) {
        throw Error(
            ErrorKind::Refused, target,
            fmt::format(
                "the folder holds files that no export wrote, or that were changed since ({}), and they would be lost",
                listSome(foreign, 3)),
            "Move them away, or choose another folder");
    }
}

/// Whether `target` lies in the input's folder, just below it, or in one of the two above: its step's and its run's.
bool liesAround(const fs::path& target, const fs::path& input)
{
    std::error_code ignored;
    return fs::equivalent(folderOf(input), folderOf(target) / "..", ignored) ||
           std::ranges::any_of(std::array{".", "..", "../.."}, [&](const char* up) {
               return fs::equivalent(folderOf(input) / up, folderOf(target), ignored);
           });
}

} // namespace

fs::path targetOf(const ExportOptions& options)
{
    const fs::path path = options.output.has_filename() ? options.output : options.output.parent_path();
    std::error_code ignored;
    // A folder is swapped by renaming it, which needs its real name.
    const bool isAlias = path.filename() == "." || path.filename() == ".." || fs::is_symlink(path, ignored);
    return isAlias && fs::is_directory(path, ignored) ? fs::canonical(path) : path;
}

bool outputExists(const ExportOptions& options)
{
    if (const auto place = bucketOutputOf(options)) {
        return existsInBucket(*place);
    }
    const fs::path target = targetOf(options);
    std::error_code ignored;
    const bool isEmptyFolder = fs::is_directory(target, ignored) && fs::is_empty(target, ignored);
    return fs::exists(fs::symlink_status(target, ignored)) && !isEmptyFolder;
}

std::vector<CheckpointPtr> checkpointsOf(const Plan& plan, const ExportOptions& options)
{
    std::vector<CheckpointPtr> checkpoints = options.fill;
    checkpoints.insert(checkpoints.end(), {plan.checkpoint, plan.model});
    for (size_t rule = 0; rule < plan.outcomes.size(); ++rule) {
        const auto* lora = std::get_if<MergeLoraRule>(&plan.rules[rule].action);
        if (lora && lora->adapter && plan.outcomes[rule].hits > 0) {
            const Adapter& adapter = lora->adapter->open();
            checkpoints.push_back(adapter.tensors);
            checkpoints.insert(checkpoints.end(), adapter.sideFiles.begin(), adapter.sideFiles.end());
        }
    }
    if (plan.checkpoint) {
        std::ranges::transform(withSources(plan.checkpoint, plan.rules)->added(), std::back_inserter(checkpoints),
                               &AddedSource::checkpoint);
    }
    std::erase(checkpoints, nullptr);
    return checkpoints;
}

std::vector<fs::path> inputsOf(const Plan& plan, const ExportOptions& options)
{
    std::vector<fs::path> inputs = options.otherInputs;
    for (const CheckpointPtr& checkpoint : checkpointsOf(plan, options)) {
        for (const SourcePtr& file : checkpoint->contents().files) {
            inputs.emplace_back(file->name());
        }
        const StepSelection& steps = checkpoint->contents().steps;
        for (const Step& step : steps.all) {
            if (isNamedByTrainer(step, steps.chosen)) {
                const fs::path path = step.location.path();
                inputs.push_back(step.location.file.empty() ? path / "." : path);
            }
        }
    }
    return inputs;
}

void refuseOverwritingInput(const fs::path& target, const std::vector<fs::path>& inputs)
{
    std::error_code ignored;
    if (!fs::exists(target, ignored)) {
        return;
    }
    if (isOwnFileOfAFormat(target.filename()) &&
        std::ranges::any_of(inputs, [&](const fs::path& input) { return liesAround(target, input); })) {
        throw Error(ErrorKind::Refused, target, "it belongs to an input, and inputs are never written to",
                    "Choose another output");
    }
    for (const fs::path& input : inputs) {
        for (const fs::path& part : {input, folderOf(input), fs::canonical(input, ignored).parent_path()}) {
            if (fs::equivalent(part, target, ignored)) {
                throw Error(ErrorKind::Refused, target,
                            fmt::format("it {} the input {}, and inputs are never written to",
                                        part == input ? "is" : "holds", input.string()),
                            "Choose another output");
            }
        }
    }
}

void checkDestination(const ExportOptions& options, const std::vector<fs::path>& inputs)
{
    if (const auto place = bucketOutputOf(options)) {
        return checkBucketDestination(*place, options, inputs);
    }
    const fs::path target = targetOf(options);
    const bool wantFolder = writerOf(formatOf(options)).isFolder;
    std::error_code ignored;
    if (target.empty()) {
        throw Error(ErrorKind::BadArgument, {}, "the output has no name", "Give one, such as model.safetensors");
    }
    if (!fs::is_directory(folderOf(target), ignored)) {
        throw Error(ErrorKind::NotFound, target, fmt::format("there is no folder {}", folderOf(target).string()),
                    "Create it first");
    }
    refuseOverwritingInput(target, inputs);
    requireWritable(folderOf(target), target);
    const fs::file_status status = fs::status(target, ignored);
    if (fs::exists(status) && (wantFolder ? !fs::is_directory(status) : !fs::is_regular_file(status))) {
        throw Error(ErrorKind::Refused, target,
                    fmt::format("it exists and is not a {}", wantFolder ? "folder" : "file"), "Choose another name");
    }
    if (fs::is_directory(status)) {
        refuseToLose(target, foreignEntries(*locate(target).folder));
    }
    if (outputExists(options) && options.ifExists != IfExists::Replace) {
        throw Error(ErrorKind::Refused, target, "it already exists", Remedy::ReplaceOutput);
    }
}

ReplacedWeights::ReplacedWeights(const ExportOptions& options)
    : m_target(options.ifExists == IfExists::Replace ? targetOf(options) : fs::path())
{
}

void ReplacedWeights::requireUnchanged(const std::stop_token& stop)
{
    decltype(m_checked) times;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(m_target, ignored)) {
        times[entry.path()] = entry.last_write_time(ignored);
    }
    if (!times.empty() && times != m_checked) {
        refuseToLose(m_target, changedWeights(*locate(m_target).folder, {.stop = stop}));
        m_checked = std::move(times);
    }
}

std::optional<std::string> shadowingWarning(const ExportOptions& options, const std::vector<fs::path>& inputs)
{
    const fs::path target = targetOf(options);
    std::error_code ignored;
    for (const fs::path& input : inputs) {
        if (isLoadedBefore(target.filename().native(), input.filename().native()) &&
            fs::equivalent(folderOf(input), folderOf(target), ignored)) {
            return fmt::format("Loading the folder {} will now take this file instead of {}", folderOf(input).string(),
                               input.filename().string());
        }
    }
    return std::nullopt;
}

void checkFreeSpace(const fs::path& target, int64_t bytes)
{
    std::error_code unknown;
    const fs::space_info space = fs::space(folderOf(target), unknown);
    // Some network file systems report no capacity at all.
    if (!unknown && space.capacity > 0 && std::cmp_less(space.available, bytes)) {
        throw Error(ErrorKind::Io, target,
                    fmt::format("it needs {}, and the disk has {} free", shortBytes(bytes),
                                shortBytes(static_cast<int64_t>(space.available))),
                    "Free some space, or choose another disk");
    }
}

} // namespace ckptscope
