#include "core/formats/runs/steps.h"

#include "core/formats/deepspeed/tag_files.h"
#include "core/formats/runs/authorship.h"
#include "core/formats/torch/torch_file.h"
#include "core/io/error.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

namespace ckptscope {
namespace {

constexpr const char* iterationTracker = "latest_checkpointed_iteration.txt";
constexpr const char* nonPersistent = "non_persistent";

/// The step that a name gives. Lightning's "epoch=3.ckpt" and "last.ckpt" give none.
std::optional<int64_t> numberIn(const std::string& name)
{
    static const RE2 pattern(
        R"((?:^|[^a-z])(?:step[=_-]?|iter_|checkpoint[_-])(\d{1,18})|\.ep(\d{1,18})|^(\d{1,18})$)");
    std::array<std::string, 3> groups;
    if (!RE2::PartialMatch(name, pattern, groups.data(), &groups[1], &groups[2])) {
        return std::nullopt;
    }
    return parseNatural(groups[0] + groups[1] + groups[2]);
}

/// Lightning's -vK, or the step within an epoch in FunASR's .epN.K.
int64_t versionIn(const std::string& name)
{
    static const RE2 pattern(R"((?:-v|\.ep\d+\.)(\d{1,18})(?:\.ckpt)?$)");
    int64_t version = 0;
    RE2::PartialMatch(name, pattern, &version);
    return version;
}

bool isStepFile(const std::string& name)
{
    static const RE2 weights(R"(.*\.(ckpt|pt|pth|safetensors)|.*\.pt\.ep[\d.]+)");
    static const RE2 lightning(R"((last(-v\d+)?|epoch=.*)\.ckpt)");
    static const RE2 other("optim|rng|rank");
    return RE2::FullMatch(name, lightning) ||
           (RE2::FullMatch(name, weights) && numberIn(name) && !RE2::PartialMatch(name, other));
}

bool isStepFolder(const Folder& run, const std::string& name)
{
    try {
        return isNamedLikeStep(name) || deepspeed::isTagFolder(*run.child(name));
    } catch (const Error&) {
        return false; // someone else's folder
    }
}

std::optional<std::string> readTracker(const Folder& folder, const std::string& name)
{
    if (!folder.hasFile(name)) {
        return std::nullopt;
    }
    const std::string text = decodeText(folder.open(name)->head(1000));
    return std::string(trimmed(text));
}

/// For a step whose name has no number, what its Lightning or DeepSpeed state says.
std::optional<int64_t> numberInside(const Location& location)
{
    SourcePtr source;
    try {
        if (location.file.empty()) {
            const FolderPtr tag =
                location.folder->hasFolder("checkpoint") ? location.folder->child("checkpoint") : location.folder;
            source = tag->open(deepspeed::TagFiles(*tag).modelStates(0));
        } else {
            source = location.folder->open(location.file);
        }
        const TorchFile file = readTorchFile(source);
        const pickle::Object& step =
            file.root()[file.root()["global_step"].is(pickle::Kind::Int) ? "global_step" : "global_steps"];
        return step.is(pickle::Kind::Int) ? std::optional(step.integer) : std::nullopt;
    } catch (const Error& error) {
        if (source && error.kind() == ErrorKind::Io) {
            throw; // or a passing fault of the disk would choose another step
        }
        return std::nullopt;
    }
}

void sortByAge(std::vector<Step>& steps)
{
    // A name that says its step goes after last.ckpt of the same step, and so wins.
    std::ranges::stable_sort(steps, {}, [](const Step& step) {
        return std::tuple(step.number.value_or(-1), numberIn(step.name).has_value(), versionIn(step.name));
    });
}

std::vector<Step> withAllNumbers(std::vector<Step> steps)
{
    for (Step& step : steps) {
        step.number = step.number ? step.number : numberInside(step.location);
    }
    sortByAge(steps);
    return steps;
}

/// "checkpoint-200-hf" is made of "checkpoint-200", and "step9_fp32.safetensors" of "step9.pt".
bool isNamedAfter(const Step& copy, const Step& original)
{
    const auto stemOf = [](const Step& step) {
        return step.location.file.empty() ? step.name : step.name.substr(0, step.name.rfind('.'));
    };
    return versionIn(copy.name) == versionIn(original.name) && !contains(copy.name, "/") &&
           stemOf(copy) != stemOf(original) && contains(stemOf(copy), stemOf(original));
}

/// The steps of this number that the trainer saved itself, in their order.
std::vector<Step> originalsAt(const std::vector<Step>& steps, std::optional<int64_t> number)
{
    std::vector<Step> saved;
    std::vector<Step> doubtful;
    for (const Step& step : steps) {
        if (const Author author = step.number == number ? authorOf(step.location) : Author::Export;
            author != Author::Export) {
            (author == Author::Trainer ? saved : doubtful).push_back(step);
        }
    }
    std::vector<Step> originals;
    const std::vector<Step>& likeliest = saved.empty() ? doubtful : saved;
    std::ranges::copy_if(likeliest, std::back_inserter(originals), [&](const Step& step) {
        // A trainer may well save "step9.pt" and "step9_model.pt", so the name counts only against the others.
        return (!step.location.file.empty() && !saved.empty()) ||
               std::ranges::none_of(likeliest, [&](const Step& other) { return isNamedAfter(step, other); });
    });
    return originals;
}

std::string namesOf(const std::vector<Step>& steps)
{
    std::vector<std::string> names;
    std::ranges::transform(steps, std::back_inserter(names), &Step::name);
    std::ranges::reverse(names);
    return names.empty() ? "none" : listSome(names, 10);
}

Error absentStep(const std::string& tracker, const std::string& name, const std::vector<Step>& steps)
{
    return {ErrorKind::NotFound, tracker,
            name.empty() ? "it is empty, so it names no step" : fmt::format("it names '{}', which is absent", name),
            WayOut(Remedy::ChooseStep, namesOf(steps))};
}

/// Megatron's tracker holds a number or "release". verl has the same file, with folders named global_step_N.
std::optional<StepChoice> trackedIteration(const Folder& folder, const std::vector<Step>& steps,
                                           const std::string& prefix)
{
    const auto text = readTracker(folder, prefix + iterationTracker);
    if (!text) {
        return std::nullopt;
    }
    const auto number = parseNatural(*text);
    const std::vector<Step> candidates = number ? originalsAt(steps, number) : steps;
    const auto found = std::ranges::find_if(candidates, [&](const Step& step) {
        return number ? step.name.starts_with(prefix) && !contains(step.name.substr(prefix.size()), "/")
                      : step.name == prefix + *text;
    });
    if (found == candidates.end()) {
        throw absentStep(folder.pathOf(prefix + iterationTracker), number ? fmt::format("iter_{:07}", *number) : *text,
                         steps);
    }
    return StepChoice{*found, prefix + iterationTracker + " names it"};
}

} // namespace

std::vector<Step> listSteps(const FolderPtr& folder)
{
    std::vector<Step> steps;
    std::vector<std::string> names = folder->list();
    std::ranges::sort(names, naturalLess);
    std::vector<std::string> lookedInto;
    std::ranges::copy_if(names, std::back_inserter(lookedInto), [&folder](const std::string& name) {
        return !name.starts_with('.') && !isNamedLikeStep(name) && folder->hasFolder(name);
    });
    folder->lookAhead(lookedInto);
    for (const std::string& name : names) {
        const EntryKind kind = name.starts_with('.') ? EntryKind::Absent : folder->kindOf(name);
        if (kind == EntryKind::Folder && name == nonPersistent) {
            for (Step& step : listSteps(folder->child(name))) {
                step.name = name + "/" + step.name;
                steps.push_back(std::move(step));
            }
        } else if (kind == EntryKind::Folder && isStepFolder(*folder, name)) {
            steps.push_back({name, numberIn(name), {folder->child(name), {}}});
        } else if (kind == EntryKind::File && isStepFile(name)) {
            steps.push_back({name, numberIn(name), {folder, name}});
        }
    }
    sortByAge(steps);
    return steps;
}

bool isNamedLikeStep(const std::string& folder)
{
    return numberIn(folder) || folder == "release" || folder.ends_with(".ckpt");
}

bool couldBeStep(const Location& location)
{
    const FolderPtr parent = location.folder->parent();
    return location.file.empty() ? parent && isStepFolder(*parent, location.folder->name()) : isStepFile(location.file);
}

bool isNamedByTrainer(const Step& step, const std::string& chosen)
{
    if (step.location.file.empty()) {
        return !step.location.folder->hasFile(exportManifestName);
    }
    static const RE2 lightning(R"((last|epoch=\d+-step=\d+)(-v\d+)?\.ckpt)");
    static const RE2 numbers(R"(\d+(\.\d+)*)");
    const auto pattern = [](std::string name) {
        RE2::GlobalReplace(&name, numbers, "0");
        return name;
    };
    return RE2::FullMatch(step.name, lightning) || pattern(step.name) == pattern(chosen);
}

StepChoice findStep(const Folder& folder, const std::vector<Step>& steps, const std::string& wanted)
{
    const std::string reason = "it was asked for";
    if (const auto named = std::ranges::find(steps, wanted, &Step::name); named != steps.end()) {
        return {*named, reason};
    }
    const std::optional<int64_t> number = parseNatural(wanted);
    std::vector<Step> candidates = number ? withAllNumbers(steps) : std::vector<Step>();
    if (!areAllExports(candidates)) {
        candidates = originalsAt(candidates, number);
    }
    std::optional<Step> best;
    for (const Step& step : candidates) {
        // Of equal steps the latest version, and the original before a converted, temporary or mid-epoch one.
        const bool isSecondary = contains(step.name, "/") || step.name.ends_with("_universal") ||
                                 (contains(step.name, ".ep") && versionIn(step.name) > 0);
        if (step.number == number && (!best || !isSecondary)) {
            best = step;
        }
    }
    if (!best) {
        throw Error(ErrorKind::BadArgument, folder.path(), fmt::format("it has no step '{}'", wanted),
                    "Its steps are: " + namesOf(steps));
    }
    return {*best, reason};
}

std::optional<StepChoice> trackedStep(const Folder& folder, const std::vector<Step>& steps)
{
    for (const char* tracker : {"latest", "latest_universal"}) {
        if (const auto tag = readTracker(folder, tracker)) {
            const auto found = std::ranges::find(steps, *tag, &Step::name);
            if (found == steps.end()) {
                throw absentStep(folder.pathOf(tracker), *tag, steps);
            }
            return StepChoice{*found, fmt::format("the file '{}' names it", tracker)};
        }
    }
    auto lasting = trackedIteration(folder, steps, "");
    auto temporary = trackedIteration(folder, steps, std::string(nonPersistent) + "/");
    if (temporary && (!lasting || temporary->step.number.value_or(0) >= lasting->step.number.value_or(0))) {
        temporary->reason += lasting ? ", and it is no older than " + lasting->step.name : "";
        return temporary;
    }
    return lasting;
}

StepChoice newestStep(const std::vector<Step>& steps)
{
    if (steps.size() == 1) {
        return {steps[0], "it is the only one"};
    }
    const std::vector<Step> sorted = withAllNumbers(steps);
    std::vector<Step> originals;
    for (auto step = sorted.rbegin(); step != sorted.rend() && originals.empty(); ++step) {
        originals = originalsAt(sorted, step->number);
    }
    const Step& newest = (originals.empty() ? sorted : originals).back();
    const std::string reason = newest.number ? "it has the highest step" : "it comes last by name";
    const std::string& last = sorted.back().name;
    return {newest, newest.name == last ? reason : fmt::format("{}, and {} is taken for an export", reason, last)};
}

} // namespace ckptscope
