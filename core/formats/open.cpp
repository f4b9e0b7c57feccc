#include "core/formats/open.h"

#include "core/formats/detect.h"
#include "core/formats/shards.h"
#include "core/formats/spec.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

Contents readJsonFile(const Location& location, const SourcePtr& source)
{
    const Json json = readJson(*source);
    if (looksLikeShardIndex(json)) {
        return readShards(location.folder, source, json);
    }
    if (looksLikeSpec(json)) {
        return readSpec(source, json);
    }
    throw Error(
        ErrorKind::NotACheckpoint, source->name(), "it is JSON, but neither a model spec nor an index of shards",
        json.contains("rules") ? "Give a rules file with --rules" : "Open the weights, or the folder that holds them");
}

Contents readFile(const Location& location)
{
    if (!location.file.ends_with(".json")) {
        if (const auto index = findIndexOfShard(*location.folder, location.file)) {
            return readJsonFile(location, location.folder->open(*index));
        }
    }
    const SourcePtr source = location.folder->open(location.file);
    if (detectFormat(*source) == FileFormat::Json) {
        return readJsonFile(location, source);
    }
    Contents contents = readTensorFile(source);
    if (const auto warning = loneShardWarning(location.file)) {
        contents.warnings.push_back(*warning);
    }
    if (location.file.starts_with("adapter_model.")) {
        contents.format = "PEFT adapter, " + contents.format;
    }
    return contents;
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

Contents read(const Location& location)
{
    const Folder& folder = *location.folder;
    if (!location.file.empty()) {
        Contents contents = readFile(location);
        contents.folder = location.folder;
        return contents;
    }
    if (const auto file = findWeightsFile(folder)) {
        return read({location.folder, *file});
    }
    if (const FolderPtr snapshot = hubSnapshot(folder)) {
        return read({snapshot, {}});
    }
    const std::vector<std::string> names = folder.list();
    throw Error(ErrorKind::NotACheckpoint, folder.path(),
                names.empty() ? "the folder is empty" : "no checkpoint was found among " + listSome(names),
                "Open the weights file itself, or the folder that holds it");
}

} // namespace

CheckpointPtr openCheckpoint(const std::filesystem::path& path, const OpenOptions& options)
{
    return openCheckpoint(locate(path), options);
}

CheckpointPtr openCheckpoint(const Location& location, const OpenOptions& options)
{
    try {
        auto contents = std::make_shared<Contents>(read(location));
        contents->path = location.path();
        return std::make_shared<Checkpoint>(std::move(contents), options.root);
    } catch (const Error& error) {
        throw error.in(location.path());
    }
}

} // namespace ckptscope
