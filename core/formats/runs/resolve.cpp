#include "core/formats/runs/resolve.h"

#include "core/formats/runs/authorship.h"
#include "core/formats/runs/steps.h"
#include "core/formats/shards/weights_file.h"
#include "core/formats/table.h"
#include "core/places/place.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ckptscope {
namespace {

constexpr int maxRunNesting = 8;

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
        // Far away, a folder above is not listed on a mere chance: it may be the top of a huge bucket.
        const bool isLookedAt = level == 0 || !hasScheme(run->path()) || isNamedLikeStep(name);
        try {
            if (auto steps = isLookedAt && couldBeStep(location) ? listSteps(run) : std::vector<Step>();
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

    FoundCheckpoint run(const Location& start)
    {
        // A step of the run around it may be asked for, unless the folder is a run itself.
        const StepSelection enclosing = enclosingRun(start);
        const bool isRun = m_wanted && start.file.empty() &&
                           (listSteps(start.folder).size() > 1 || start.folder->kindOf(*m_wanted) != EntryKind::Absent);
        FoundCheckpoint result;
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

    FoundCheckpoint descend(const Location& location, int depth)
    {
        if (!location.file.empty()) {
            return {location};
        }
        if (const Format* format = formatOfFolder(location.folder)) {
            return {location, format};
        }
        if (depth == maxRunNesting) {
            throw overLimit(location.path(), "its runs are nested too deep");
        }
        return descend(next(location.folder), depth + 1);
    }

    Location next(const FolderPtr& folder)
    {
        const std::vector<Step> saved = listSteps(folder);
        const auto own = findStandardWeightsFile(*folder);
        std::vector<std::string> likelyRead{"latest", "config.json"};
        if (own || !saved.empty()) {
            likelyRead.push_back(own ? *own : saved.back().name);
        }
        if (own && saved.empty()) {
            std::ranges::move(likelyShardsOf(*folder, *own), std::back_inserter(likelyRead));
        }
        folder->lookAhead(likelyRead);
        std::vector<Step> steps = saved;
        if (own && !steps.empty()) {
            steps.push_back({*own, std::nullopt, {folder, *own}});
        }
        const bool isAskedFor = m_wanted && std::ranges::count(steps, *m_wanted, &Step::name) > 0;
        if (const auto original = isAskedFor ? std::nullopt : originalBesideExports(folder, saved, own)) {
            return *original;
        }
        if (m_wanted && !steps.empty()) {
            return take(steps, findStep(*folder, steps, *std::exchange(m_wanted, std::nullopt)));
        }
        // A tracker beside finished weights often outlives the folder that it names.
        if (const auto tracked = own && steps.empty() ? std::nullopt : trackedStep(*folder, steps)) {
            return take(steps, *tracked);
        }
        if (own) {
            return steps.empty() ? Location{folder, *own} : takeOwnOrNewest(folder, saved, steps);
        }
        if (!steps.empty()) {
            return take(steps, newestStep(steps));
        }
        if (const auto file = findAnyWeightsFile(*folder)) {
            return originalBesideExports(folder, saved, file).value_or(Location{folder, *file});
        }
        const FolderPtr snapshot = hubSnapshot(*folder);
        return {snapshot ? snapshot : onlyRun(folder), {}};
    }

    /// `steps` are those that were `saved`, and then the folder's own weights.
    Location takeOwnOrNewest(const FolderPtr& folder, const std::vector<Step>& saved, std::vector<Step> steps)
    {
        const Step own = steps.back();
        if (areAllExports(saved) || !isExportInRun(own.location, saved)) {
            return take(steps, {own, "these are the folder's own weights"});
        }
        const std::string passedOver = fmt::format(", and {} is taken for an export", own.name);
        if (const auto other = findStandardWeightsFile(*withoutExports(folder)); other && other != own.name) {
            steps.push_back({*other, std::nullopt, {folder, *other}});
            return take(steps, {steps.back(), "these are the folder's own weights" + passedOver});
        }
        const StepChoice newest = newestStep(saved);
        return take(steps, {newest.step, "it is the trainer's latest" + passedOver});
    }

    /// Where all that the folder would offer is exports, what they were probably made of: another file, or a run below.
    static std::optional<Location> originalBesideExports(const FolderPtr& folder, const std::vector<Step>& saved,
                                                         const std::optional<std::string>& own)
    {
        if ((saved.empty() && !own) || !areAllExports(saved) || (own && authorOf({folder, *own}) != Author::Export)) {
            return std::nullopt;
        }
        // Outside a run, a folder with a config opens as from_pretrained would open it.
        const bool isModel = own && folder->hasFile("config.json") && !couldBeStep({folder, {}});
        std::vector<FolderPtr> runs = trainersRuns(folder);
        if (isModel) {
            std::erase_if(runs, [](const FolderPtr& run) { return !formatOfFolder(run) && listSteps(run).empty(); });
        } else if (const auto file = findAnyWeightsFile(*withoutExports(folder))) {
            return Location{folder, *file};
        }
        return runs.empty() ? std::nullopt : std::optional(Location{theOnly(*folder, runs), {}});
    }

    static std::vector<FolderPtr> trainersRuns(const FolderPtr& folder)
    {
        std::vector<FolderPtr> runs = findRuns(folder);
        std::erase_if(runs, [](const FolderPtr& run) { return authorOf({run, {}}) == Author::Export; });
        return runs;
    }

    static FolderPtr onlyRun(const FolderPtr& folder)
    {
        const std::vector<FolderPtr> runs = trainersRuns(folder);
        return theOnly(*folder, runs.empty() ? findRuns(folder) : runs);
    }

    static FolderPtr theOnly(const Folder& folder, const std::vector<FolderPtr>& runs)
    {
        if (runs.empty()) {
            const std::vector<std::string> names = folder.list();
            throw Error(ErrorKind::NotACheckpoint, folder.path(),
                        names.empty() ? "the folder is empty" : "no checkpoint was found among " + listSome(names),
                        "Open the weights file itself, or the folder that holds it");
        }
        if (runs.size() > 1) {
            std::vector<std::string> paths;
            std::ranges::transform(runs, std::back_inserter(paths), &Folder::path);
            throw SeveralRuns(folder.path(), std::move(paths));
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
    const WayOut offer = others.empty() ? WayOut() : WayOut(Remedy::OpenOtherStep, listSome(others));
    return {error.kind(), error.file(), error.cause(), error.remedies().then(offer)};
}

FoundCheckpoint findCheckpoint(const Location& location, const std::optional<std::string>& step)
{
    return Resolver(step).run(ownerOf(location));
}

} // namespace ckptscope
