#include "core/formats/recognition.h"

#include "core/formats/dcp/index.h"
#include "core/formats/dcp/slices.h"
#include "core/formats/deepspeed/tag_files.h"
#include "core/formats/megatron/legacy.h"
#include "core/formats/megatron/torch_dist.h"
#include "core/formats/rank_files.h"
#include "core/formats/steps.h"
#include "core/formats/weights_file.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <algorithm>
#include <utility>

namespace ckptscope {
namespace {

/// Enough for lightning_logs/version_0/checkpoints.
constexpr int runSearchDepth = 3;

constexpr size_t mostSearchedFolders = 500;

bool holdsCheckpoint(const FolderPtr& folder)
{
    try {
        return layoutOf(*folder) || !listSteps(folder).empty() || hubSnapshot(*folder) || findAnyWeightsFile(*folder);
    } catch (const Error& error) {
        return error.kind() != ErrorKind::Io; // several files, or shards without their index
    }
}

} // namespace

std::optional<Layout> layoutOf(const Folder& folder)
{
    if (deepspeed::isTagFolder(folder)) {
        return Layout::DeepSpeed;
    }
    if (megatron::isDistributedFolder(folder)) {
        return Layout::MegatronDistributed;
    }
    if (megatron::isLegacyFolder(folder)) {
        return Layout::MegatronLegacy;
    }
    return dcp::isCheckpointFolder(folder) ? std::optional(Layout::Dcp) : std::nullopt;
}

Location ownerOf(const Location& location)
{
    const auto& [folder, file] = location;
    if (megatron::isRankFolderName(folder->name()) && folder->parent() && (file.empty() || file.ends_with(".pt"))) {
        return {folder->parent(), {}};
    }
    if (const FolderPtr zero = file == "fp32.pt" ? folder->parent() : nullptr;
        zero && zero->name() == "zero" && zero->parent() && layoutOf(*zero->parent())) {
        return {zero->parent(), {}};
    }
    const bool isPart = deepspeed::isRankFile(file) || dcp::isCheckpointFile(file) ||
                        file.starts_with("optim_world_size_") || file.starts_with("extra_state_world_size_") ||
                        ((file == "common.pt" || file == "metadata.json") && megatron::isDistributedFolder(*folder));
    return isPart ? Location{folder, {}} : location;
}

FolderPtr hubSnapshot(const Folder& folder)
{
    if (!folder.hasFolder("snapshots")) {
        return nullptr;
    }
    const FolderPtr snapshots = folder.child("snapshots");
    std::vector<std::string> commits = snapshots->list();
    if (folder.hasFile("refs/main")) {
        commits = {std::string(trimmed(decodeText(folder.open("refs/main")->head(200))))};
    }
    const bool found = commits.size() == 1 && staysInside(commits[0]) && snapshots->hasFolder(commits[0]);
    return found ? snapshots->child(commits[0]) : nullptr;
}

std::optional<std::string> findAnyWeightsFile(const Folder& folder)
{
    const std::vector<std::string> names = folder.list();
    if (const auto slice = std::ranges::find_if(names, dcp::isSliceFileName); slice != names.end()) {
        return *slice;
    }
    if (folder.hasFile("data.pkl") && folder.hasFile("version") && folder.hasFolder("data")) {
        throw Error(ErrorKind::NotACheckpoint, folder.path(), "it is a torch.save file that was unzipped",
                    "Open the file that it came from, or zip the folder again");
    }
    auto rankFile = findRankFile(folder);
    return rankFile ? rankFile : findWeightsFile(folder);
}

std::vector<FolderPtr> findRuns(const FolderPtr& top)
{
    std::vector<FolderPtr> runs;
    std::vector<FolderPtr> level{top};
    size_t searched = 0;
    for (int depth = 0; depth < runSearchDepth; ++depth) {
        for (const FolderPtr& folder : std::exchange(level, {})) {
            std::vector<std::string> names;
            try {
                names = folder->list();
            } catch (const Error&) {
                continue; // someone else's folder
            }
            std::ranges::sort(names, naturalLess);
            for (const std::string& name : names) {
                if (!name.starts_with('.') && !name.starts_with("optimizer") && folder->hasFolder(name) &&
                    ++searched <= mostSearchedFolders) {
                    (holdsCheckpoint(folder->child(name)) ? runs : level).push_back(folder->child(name));
                }
            }
        }
    }
    // With part of the folder unseen, a lone find may not be the only run.
    return searched > mostSearchedFolders && runs.size() == 1 ? std::vector<FolderPtr>() : runs;
}

} // namespace ckptscope
