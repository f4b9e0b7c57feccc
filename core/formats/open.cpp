#include "core/formats/open.h"

#include "core/formats/dcp/index.h"
#include "core/formats/dcp/slices.h"
#include "core/formats/deepspeed/deepspeed.h"
#include "core/formats/detect.h"
#include "core/formats/megatron/legacy.h"
#include "core/formats/megatron/settings.h"
#include "core/formats/megatron/torch_dist.h"
#include "core/formats/peft.h"
#include "core/formats/rank_files.h"
#include "core/formats/resolve.h"
#include "core/formats/shards.h"
#include "core/formats/spec.h"
#include "core/formats/split_files.h"
#include "core/io/error.h"

namespace ckptscope {
namespace {

Contents readJsonFile(const Location& location, const SourcePtr& source)
{
    std::string text = source->readAll(maxJsonBytes);
    if (auto shards = readPlainShards(location.folder, source, text)) {
        return std::move(*shards);
    }
    const Json json = readJson(*memorySource(source->name(), std::move(text)));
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
    if (dcp::holdsSlices(contents)) {
        contents = dcp::readSlices(*location.folder, location.file);
    } else {
        contents = mergeRankFiles(*location.folder, location.file, std::move(contents));
        refuseOneSlice(location, contents);
    }
    if (const auto warning = loneShardWarning(location.file); warning && !dcp::isSliceFileName(location.file)) {
        contents.addDoubt(*warning);
    }
    if (location.file.starts_with("adapter_model.")) {
        contents.format = std::string(adapterFormat) + ", " + contents.format;
    }
    return contents;
}

Contents read(const Resolution& resolution, bool useMasters)
{
    const FolderPtr& folder = resolution.location.folder;
    switch (resolution.layout) {
    case Layout::DeepSpeed: return deepspeed::read(*folder, useMasters);
    case Layout::Dcp: return megatron::heedingSettings(dcp::read(folder), *folder);
    case Layout::MegatronDistributed: return megatron::readDistributed(folder, useMasters);
    case Layout::MegatronLegacy: return megatron::readLegacy(*folder, useMasters);
    case Layout::File: break;
    }
    Contents contents = readFile({folder, readableRank(*folder, resolution.location.file)});
    deepspeed::markPlaceholders(contents.tree);
    if (const auto doubt = deepspeed::doubtAboutEmptyWeights(contents.tree)) {
        contents.addDoubt(*doubt);
    }
    megatron::heedSettingsOfLoneFile(contents);
    return contents;
}

/// verl keeps the config in a folder of its own, and the Trainer beside the folder of ranks.
FolderPtr configFolder(const Resolution& resolution)
{
    const FolderPtr& folder = resolution.location.folder;
    for (const FolderPtr& each :
         {folder, folder->child("huggingface"), resolution.layout == Layout::File ? nullptr : folder->parent()}) {
        if (each && each->hasFile("config.json")) {
            return each;
        }
    }
    return folder;
}

} // namespace

CheckpointPtr openCheckpoint(const std::filesystem::path& path, const OpenOptions& options)
{
    return openCheckpoint(locate(path), options);
}

CheckpointPtr openCheckpoint(const Location& location, const OpenOptions& options)
{
    Resolution resolution;
    try {
        resolution = resolve(location, options.step);
        auto contents = std::make_shared<Contents>(read(resolution, options.useMasters));
        contents->path = location.path();
        contents->folder = configFolder(resolution);
        if (resolution.layout == Layout::DeepSpeed || resolution.layout == Layout::MegatronLegacy) {
            contents->ownFolder = resolution.location.folder;
        }
        contents->steps = resolution.steps;
        return std::make_shared<Checkpoint>(std::move(contents), options.root);
    } catch (const SeveralRuns&) {
        throw;
    } catch (const std::bad_alloc&) {
        throw overLimit(location.path(), "its metadata needs more memory than this process may have");
    } catch (const Error& error) {
        throw error.kind() == ErrorKind::BadArgument ? error.in(location.path())
                                                     : offeringOtherSteps(error.in(location.path()), resolution.steps);
    }
}

} // namespace ckptscope
