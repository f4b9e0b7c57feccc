#include "core/export/writers/folder/folder_layout.h"

#include "core/export/key_changes.h"
#include "core/export/manifest.h"
#include "core/export/writers/carried_metadata.h"
#include "core/export/writers/folder/side_files.h"
#include "core/export/writers/writer.h"
#include "core/model/model_config.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

constexpr const char* adapterConfigName = "adapter_config.json";

std::vector<std::span<const OutputTensor>> cutIntoShards(std::span<const OutputTensor> tensors, int64_t maxBytes)
{
    std::vector<std::span<const OutputTensor>> shards;
    while (!tensors.empty()) {
        size_t count = 1;
        for (int64_t bytes = tensors[0].byteSize();
             count < tensors.size() && bytes + tensors[count].byteSize() <= maxBytes; ++count) {
            bytes += tensors[count].byteSize();
        }
        shards.push_back(tensors.first(count));
        tensors = tensors.subspan(count);
    }
    return shards;
}

std::vector<FileLayout> layoutShards(const std::vector<OutputTensor>& tensors, int64_t maxBytes, std::string_view stem,
                                     const Json& metadata)
{
    const auto shards = cutIntoShards(tensors, maxBytes);
    std::vector<FileLayout> files;
    Json weightMap = Json::object();
    int64_t totalBytes = 0;
    for (const auto& shard : shards) {
        const std::string name =
            shards.size() == 1 ? fmt::format("{}.safetensors", stem)
                               : fmt::format("{}-{:05}-of-{:05}.safetensors", stem, files.size() + 1, shards.size());
        files.push_back(layoutSafetensors(name, shard, metadata));
        for (const OutputTensor& output : shard) {
            appendMember(weightMap, output.key, name);
            totalBytes += output.byteSize();
        }
    }
    const Json index{{"metadata", {{"total_size", totalBytes}}}, {"weight_map", std::move(weightMap)}};
    files.push_back(layoutPlainFile(fmt::format("{}.safetensors.index.json", stem), formatJson(index, 2)));
    return files;
}

SourcePtr adapterConfigOf(const CheckpointPtr& side)
{
    const bool hasOne = side && isAdapter(side->contents()) && side->contents().folder->hasFile(adapterConfigName);
    return hasOne ? side->contents().folder->open(adapterConfigName) : nullptr;
}

/// The keys follow the model's config, but the strength of the values is in the checkpoint's.
void warnOfUnfitAdapterConfig(const Plan& plan, Selection& selection)
{
    if (!plan.model) {
        if (const std::string change = keyChangesOf(plan, {}).layout; !change.empty()) {
            selection.warnings.push_back(
                fmt::format("{} is the checkpoint's, and may not fit: {}", adapterConfigName, change));
        }
    } else if (const SourcePtr trained = adapterConfigOf(plan.checkpoint)) {
        const Json before = readJson(*trained);
        const Json after = readJson(*adapterConfigOf(plan.model));
        for (const char* field : {"lora_alpha", "alpha_pattern", "use_rslora"}) {
            if (before.contains(field) && after.contains(field) && before[field] != after[field]) {
                selection.warnings.push_back(fmt::format("{} is the model's, whose {} is {} where the checkpoint's is "
                                                         "{}, so the adapter will load at another strength",
                                                         adapterConfigName, field, inlineJson(after[field]),
                                                         inlineJson(before[field])));
            }
        }
    }
}

} // namespace

std::vector<FileLayout> layoutFolder(const Plan& plan, Selection& selection, int64_t maxShardBytes)
{
    const Json metadata = carriedMetadata(plan, selection);
    std::vector<FileLayout> files;
    FolderConfig config;
    if (const SourcePtr adapterConfig = adapterConfigOf(plan.model ? plan.model : plan.checkpoint)) {
        warnOfUnfitAdapterConfig(plan, selection);
        files = {layoutSafetensors("adapter_model.safetensors", selection.tensors, metadata), // PEFT reads no shards
                 layoutPlainFile(adapterConfigName, adapterConfig->readAll(maxJsonBytes))};
    } else {
        config = folderConfigOf(plan, selection);
        files = layoutShards(selection.tensors, maxShardBytes,
                             config.isOfDiffusers ? "diffusion_pytorch_model" : "model", metadata);
        if (config.json.is_object()) {
            files.push_back(layoutPlainFile(modelConfigName, formatJson(config.json, 8)));
        }
    }
    std::ranges::move(layoutSideFiles(plan, config, selection), std::back_inserter(files));

    for (FileLayout& file : files) {
        file.needsCrcs = true; // for the manifest
    }
    files.push_back(layoutPlainFile(std::string(manifestName), manifestText(files)));
    return files;
}

OutputWriter folderWriter()
{
    const auto layOut = [](const Plan& plan, Selection& selection, const ExportOptions& options) {
        return layoutFolder(plan, selection, options.maxShardBytes);
    };
    return {.format = OutputFormat::Folder,
            .name = "folder",
            .label = "Folder of shards, for from_pretrained",
            .endings = {""},
            .isFolder = true,
            .layOut = layOut};
}

} // namespace ckptscope
