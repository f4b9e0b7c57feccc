#include "core/formats/resolve.h"

#include "core/formats/dcp/index.h"
#include "core/formats/dcp/slices.h"
#include "core/formats/deepspeed/tag_files.h"
#include "core/formats/megatron/legacy.h"
#include "core/formats/megatron/torch_dist.h"
#include "core/formats/rank_files.h"
#include "core/formats/shards.h"
#include "core/formats/steps.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ckptscope {
namespace {

/// Enough for lightning_logs/version_0/checkpoints.
constexpr int runSearchDepth = 3;
constexpr size_t mostSearchedFolders = 500;
constexpr int maxNesting = 8;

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

/// One rank's file stands for the checkpoint that it belongs to.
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

/// In the Hub's cache, `models--ORG--NAME/refs/main` names the snapshot to use.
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
    auto rankFile = findRankFile(folder);
    return rankFile ? rankFile : findWeightsFile(folder);
}

bool holdsCheckpoint(const FolderPtr& folder)
{
    try {
        return layoutOf(*folder) || !listSteps(folder).empty() || hubSnapshot(*folder) || findAnyWeightsFile(*folder);
    } catch (const Error& error) {
        return error.kind() != ErrorKind::Io; // several files, or shards without their index
    }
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

/// The run that a checkpoint belongs to, if it is one of several steps there.
StepSelection enclosingRun(Location location)
{
    // Up to three levels: Lightning has checkpoints/NAME.ckpt/checkpoint, and verl global_step_N/actor.
    for (int level = 0; level < 3; ++level) {
        const FolderPtr run = location.file.empty() ? location.folder->parent() : location.folder;
        if (!run) {
            break;
        }
        const std::string name = location.file.empty() ? location.folder->name() : location.file;
        try {
            if (auto steps = couldBeStep(location) ? listSteps(run) : std::vector<Step>();
                steps.size() > 1 && std::ranges::count(steps, name, &Step::name) > 0) {
                return {std::move(steps), name, "it was opened directly"};
            }
        } catch (const Error&) {
            break;
        }
        location = {run, {}};
    }
    return {};
}

class Resolver {
public:
    explicit Resolver(std::optional<std::string> step) : m_wanted(std::move(step)) {}

    Resolution run(const Location& start)
    {
        // A step of the run around it may be asked for, unless the folder is a run itself.
        const StepSelection enclosing = enclosingRun(start);
        const bool isRun = m_wanted && start.file.empty() &&
                           (listSteps(start.folder).size() > 1 || start.folder->kindOf(*m_wanted) != EntryKind::Absent);
        Resolution result;
        try {
            const bool inEnclosing = m_wanted && !isRun && !enclosing.all.empty();
            result = descend(inEnclosing ? take(enclosing.all, findStep(*start.folder, enclosing.all,
                                                                        *std::exchange(m_wanted, std::nullopt)))
                                         : start,
                             0);
        } catch (const SeveralRuns&) {
            throw;
        } catch (const Error& error) {
            throw offeringOtherSteps(error, m_steps);
        }
        if (m_wanted) {
            throw Error(ErrorKind::BadArgument, start.path(),
                        fmt::format("it has no step '{}', being a single checkpoint", *m_wanted),
                        "Open the run's folder, or leave out the step");
        }
        result.steps = m_steps.all.size() > 1 || enclosing.all.empty() ? m_steps : enclosing;
        return result;
    }

private:
    Location take(const std::vector<Step>& steps, const StepChoice& choice)
    {
        if (m_steps.all.size() <= 1 && (m_steps.all.empty() || steps.size() > 1)) {
            m_steps = {steps, choice.step.name, choice.reason};
        }
        return choice.step.location;
    }

    Resolution descend(const Location& location, int depth)
    {
        if (!location.file.empty()) {
            return {location};
        }
        if (const auto layout = layoutOf(*location.folder)) {
            return {location, *layout};
        }
        if (depth == maxNesting) {
            throw overLimit(location.path(), "its runs are nested too deep");
        }
        return descend(next(location.folder), depth + 1);
    }

    Location next(const FolderPtr& folder)
    {
        std::vector<Step> steps = listSteps(folder);
        const auto own = findStandardWeightsFile(*folder);
        if (own && !steps.empty()) {
            steps.push_back({*own, std::nullopt, {folder, *own}});
        }
        if (m_wanted && !steps.empty()) {
            return take(steps, findStep(*folder, steps, *std::exchange(m_wanted, std::nullopt)));
        }
        // A tracker beside finished weights often outlives the folder that it names.
        if (const auto tracked = own && steps.empty() ? std::nullopt : trackedStep(*folder, steps)) {
            return take(steps, *tracked);
        }
        if (own) {
            return steps.empty() ? Location{folder, *own}
                                 : take(steps, {steps.back(), "these are the folder's own weights"});
        }
        if (!steps.empty()) {
            return take(steps, newestStep(steps));
        }
        if (const auto file = findAnyWeightsFile(*folder)) {
            return {folder, *file};
        }
        const FolderPtr snapshot = hubSnapshot(*folder);
        return {snapshot ? snapshot : onlyRun(folder), {}};
    }

    static FolderPtr onlyRun(const FolderPtr& folder)
    {
        const std::vector<FolderPtr> runs = findRuns(folder);
        if (runs.empty()) {
            const std::vector<std::string> names = folder->list();
            throw Error(ErrorKind::NotACheckpoint, folder->path(),
                        names.empty() ? "the folder is empty" : "no checkpoint was found among " + listSome(names),
                        "Open the weights file itself, or the folder that holds it");
        }
        if (runs.size() > 1) {
            std::vector<std::string> paths;
            std::ranges::transform(runs, std::back_inserter(paths), &Folder::path);
            throw SeveralRuns(folder->path(), std::move(paths));
        }
        return runs.front();
    }

    std::optional<std::string> m_wanted;
    /// Of the outermost run that offers a choice.
    StepSelection m_steps;
};

} // namespace

SeveralRuns::SeveralRuns(const std::string& folder, std::vector<std::string> runs)
    : Error(ErrorKind::BadArgument, folder, fmt::format("it holds {} runs", runs.size()),
            "Open one of them: " + listSome(runs, 30)),
      m_runs(std::move(runs))
{
}

Error offeringOtherSteps(const Error& error, const StepSelection& steps)
{
    std::vector<std::string> others;
    std::ranges::transform(steps.all, std::back_inserter(others), &Step::name);
    std::ranges::reverse(others);
    std::erase(others, steps.chosen);
    const std::string offer = others.empty() ? ""
                                             : (error.wayOut().empty() ? "" : ". ") +
                                                   ("Or open another step, also by --step: " + listSome(others));
    return {error.kind(), error.file(), error.cause(), error.wayOut() + offer};
}

Resolution resolve(const Location& location, const std::optional<std::string>& step)
{
    return Resolver(step).run(ownerOf(location));
}

} // namespace ckptscope
