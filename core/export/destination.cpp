#include "core/export/destination.h"

#include "core/formats/shards.h"
#include "core/io/atomic_output.h"
#include "core/io/error.h"
#include "core/io/json.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <utility>

namespace ckptscope {
namespace {

namespace fs = std::filesystem;

void refuseForeignFiles(const fs::path& target)
{
    const FolderPtr folder = locate(target).folder;
    const Json manifest = folder->hasFile(manifestName) ? readJson(*folder->open(manifestName)) : Json();
    const Json& ours = member(manifest, "files");
    std::vector<std::string> foreign = folder->list();
    std::erase_if(foreign, [&](const std::string& name) {
        return !folder->hasFolder(name) && (name == manifestName || std::ranges::find(ours, Json(name)) != ours.end());
    });
    if (!foreign.empty()) {
        throw Error(ErrorKind::Refused, target,
                    fmt::format("the folder holds files that no export wrote ({}), and they would be lost",
                                listSome(foreign, 3)),
                    "Move them away, or choose another folder");
    }
}

} // namespace

std::string manifestText(const std::vector<std::string>& fileNames)
{
    return formatJson({{"files", fileNames}}, 2);
}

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
    const fs::path target = targetOf(options);
    std::error_code ignored;
    const bool isEmptyFolder = fs::is_directory(target, ignored) && fs::is_empty(target, ignored);
    return fs::exists(fs::symlink_status(target, ignored)) && !isEmptyFolder;
}

std::vector<fs::path> inputsOf(const Plan& plan, const ExportOptions& options)
{
    std::vector<fs::path> inputs = options.otherInputs;
    std::vector<CheckpointPtr> checkpoints = options.fill;
    checkpoints.insert(checkpoints.end(), {plan.checkpoint, plan.model});
    for (size_t rule = 0; rule < plan.outcomes.size(); ++rule) {
        const auto* lora = std::get_if<MergeLoraRule>(&plan.rules[rule].action);
        if (lora && lora->adapter && plan.outcomes[rule].hits > 0) {
            checkpoints.push_back(lora->adapter->open().tensors);
        }
    }
    std::erase(checkpoints, nullptr);
    for (const CheckpointPtr& checkpoint : checkpoints) {
        for (const SourcePtr& file : checkpoint->contents().files) {
            inputs.emplace_back(file->name());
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
    const fs::path target = targetOf(options);
    const bool wantFolder = formatOf(options) == OutputFormat::Folder;
    std::error_code ignored;
    if (target.empty()) {
        throw Error(ErrorKind::BadArgument, {}, "the output has no name", "Give one, such as model.safetensors");
    }
    if (!fs::is_directory(folderOf(target), ignored)) {
        throw Error(ErrorKind::NotFound, target, fmt::format("there is no folder {}", folderOf(target).string()),
                    "Create it first");
    }
    refuseOverwritingInput(target, inputs);

    const fs::file_status status = fs::status(target, ignored);
    if (fs::exists(status) && (wantFolder ? !fs::is_directory(status) : !fs::is_regular_file(status))) {
        throw Error(ErrorKind::Refused, target,
                    fmt::format("it exists and is not a {}", wantFolder ? "folder" : "file"), "Choose another name");
    }
    if (fs::is_directory(status)) {
        refuseForeignFiles(target);
    }
    if (outputExists(options) && options.ifExists != IfExists::Replace) {
        throw Error(ErrorKind::Refused, target, "it already exists",
                    "Choose another name, replace it with --force, or leave it with --skip-existing");
    }
}

std::optional<std::string> shadowingWarning(const ExportOptions& options, const std::vector<fs::path>& inputs)
{
    const fs::path target = targetOf(options);
    const auto rankOf = [](const fs::path& path) {
        return std::ranges::find(standardWeightsNames, path.filename().string());
    };
    std::error_code ignored;
    for (const fs::path& input : inputs) {
        if (rankOf(target) < rankOf(input) && rankOf(input) != standardWeightsNames.end() &&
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
