#include "core/formats/runs/recognition.h"

#include "core/formats/runs/steps.h"
#include "core/formats/shards/weights_file.h"
#include "core/formats/table.h"
#include "core/io/error.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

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
        return formatOfFolder(folder) || !listSteps(folder).empty() || hubSnapshot(*folder) ||
               findAnyWeightsFile(*folder);
    } catch (const Error& error) {
        return error.kind() != ErrorKind::Io; // several files, or shards without their index
    }
}

} // namespace

Location ownerOf(const Location& location)
{
    for (const Format& format : allFormats()) {
        if (FolderPtr whole = format.wholeOf ? format.wholeOf(location) : nullptr) {
            return {std::move(whole), {}};
        }
    }
    return location;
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
    for (const Format& format : allFormats()) {
        if (auto file = format.fileIn ? format.fileIn(folder) : std::nullopt) {
            return file;
        }
    }
    return findWeightsFile(folder);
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
