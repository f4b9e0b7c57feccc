#include "core/formats/open.h"

#include "core/formats/config_file.h"
#include "core/formats/foreign.h"
#include "core/formats/runs/resolve.h"
#include "core/formats/table.h"
#include "core/io/error.h"
#include "core/places/place.h"

namespace ckptscope {
namespace {

Contents readAsClaimed(const Candidate& candidate, const Format& format, bool useMasters)
{
    Contents contents = format.read(candidate, useMasters);
    contents.formatId = format.id;
    return contents;
}

void review(const Location& file, Contents& contents)
{
    for (const Format& format : allFormats()) {
        if (format.review) {
            format.review(file, contents);
        }
    }
}

std::optional<Location> insideOf(const Candidate& file)
{
    for (const Format& format : allFormats()) {
        if (auto inner = format.inside && !file.isFolder() ? format.inside(file) : std::nullopt) {
            return inner;
        }
    }
    return std::nullopt;
}

Contents readFile(const Location& location, bool useMasters)
{
    Location file{listedOnce(location.folder), location.file};
    for (const Format& format : allFormats()) {
        if (const auto other = format.standIn ? format.standIn(*file.folder, file.file) : std::nullopt) {
            file.file = *other;
        }
    }
    const Candidate candidate(file);
    const Format* claimant = formatClaiming(candidate);
    if (!claimant) {
        throw foreignFile(candidate);
    }
    Contents contents;
    try {
        contents = readAsClaimed(candidate, *claimant, useMasters);
    } catch (const Error& error) {
        throw error.in(file.path());
    }
    review(file, contents);
    return contents;
}

Contents readFolder(const Location& location, const Format& format, bool useMasters)
{
    Contents contents = readAsClaimed(Candidate(location), format, useMasters);
    contents.ownFolder = format.ownsFolder ? location.folder : nullptr;
    if (const FolderPtr around = location.folder->parent(); around && format.isTensorFile) { // someone has unzipped it
        review({around, location.folder->name()}, contents);
    }
    return contents;
}

/// verl keeps the config in a folder of its own, and the Trainer beside the folder of ranks.
FolderPtr configFolder(const Location& location)
{
    const FolderPtr& folder = location.folder;
    for (const FolderPtr& each :
         {folder, folder->child("huggingface"), location.file.empty() ? folder->parent() : nullptr}) {
        if (each && each->hasFile(modelConfigName)) {
            return each;
        }
    }
    return folder;
}

FoundCheckpoint findInArchive(const Location& inner, const std::optional<std::string>& step)
{
    const std::string unpack = "Unpack the archive, and open the one that you mean";
    try {
        return findCheckpoint(inner, step);
    } catch (const SeveralRuns& error) {
        throw Error(error.kind(), error.file(), error.cause(), unpack);
    } catch (const Error& error) {
        throw error.kind() == ErrorKind::BadArgument && !step ? Error(error.kind(), error.file(), error.cause(), unpack)
                                                              : error;
    }
}

CheckpointPtr openAt(const Location& location, const OpenOptions& options, bool isHubSnapshot)
{
    FoundCheckpoint found;
    try {
        const Candidate named(location);
        const std::optional<Location> inner = insideOf(named);
        found = inner ? findInArchive(*inner, options.step) : findCheckpoint(location, options.step);
        auto contents = std::make_shared<Contents>(
            found.folderFormat ? readFolder(found.location, *found.folderFormat, options.useMasters)
                               : readFile(found.location, options.useMasters));
        if (inner) {
            contents->files.push_back(named.source());
        }
        contents->path = location.path();
        contents->folder = configFolder(found.location);
        contents->config = ConfigFile::readFrom(*contents->folder);
        contents->steps = found.steps;
        if (isHubSnapshot) {
            contents->warnings.emplace_back(
                "The Hub was not reached, so this is its local cache, where files may be old or absent");
        }
        return options.needsOnlyWeights ? Checkpoint::taking(std::move(*contents), options.root)
                                        : std::make_shared<Checkpoint>(std::move(contents), options.root);
    } catch (const SeveralRuns&) {
        throw;
    } catch (const std::bad_alloc&) {
        throw overLimit(location.path(), "its metadata needs more memory than this process may have");
    } catch (const Error& error) {
        throw error.kind() == ErrorKind::BadArgument ? error.in(location.path())
                                                     : offeringOtherSteps(error.in(location.path()), found.steps);
    }
}

} // namespace

CheckpointPtr openCheckpoint(const std::filesystem::path& path, const OpenOptions& options)
{
    const Location location = locate(path);
    return openAt(location, options, remotePlaceOf(path) && !hasScheme(location.path()));
}

CheckpointPtr openCheckpoint(const Location& location, const OpenOptions& options)
{
    return openAt(location, options, false);
}

} // namespace ckptscope
