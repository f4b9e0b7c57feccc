#include "core/export/folder_layout.h"

#include "core/export/manifest.h"
#include "core/io/json.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>

namespace ckptscope {
namespace {

constexpr int64_t maxCompanionBytes = int64_t{1} << 29;
constexpr const char* configName = "config.json";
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

std::vector<FileLayout> layoutShards(const std::vector<OutputTensor>& tensors, int64_t maxBytes, std::string_view stem)
{
    const auto shards = cutIntoShards(tensors, maxBytes);
    std::vector<FileLayout> files;
    Json weightMap = Json::object();
    int64_t totalBytes = 0;
    for (const auto& shard : shards) {
        const std::string name =
            shards.size() == 1 ? fmt::format("{}.safetensors", stem)
                               : fmt::format("{}-{:05}-of-{:05}.safetensors", stem, files.size() + 1, shards.size());
        files.push_back(layoutSafetensors(name, shard));
        for (const OutputTensor& output : shard) {
            appendMember(weightMap, output.key, name);
            totalBytes += output.byteSize();
        }
    }
    const Json index{{"metadata", {{"total_size", totalBytes}}}, {"weight_map", std::move(weightMap)}};
    files.push_back(layoutPlainFile(fmt::format("{}.safetensors.index.json", stem), formatJson(index, 2)));
    return files;
}

/// The floating type of most elements, among those that a config can name.
std::optional<DType> mainFloatType(const std::vector<OutputTensor>& tensors)
{
    std::map<DType, int64_t> elements;
    for (const OutputTensor& output : tensors) {
        if (isFloat(output.dtype) && !isFloat8(output.dtype)) {
            elements[output.dtype] += output.tensor->count();
        }
    }
    const auto most = std::ranges::max_element(elements, {}, [](const auto& entry) { return entry.second; });
    return most == elements.end() ? std::nullopt : std::optional(most->first);
}

/// transformers 5 says "dtype" where 4 said "torch_dtype", and multimodal models repeat it in their sub-configs.
void setDtype(Json& config, std::string_view name, bool isTop)
{
    const bool saysNeither = !config.contains("dtype") && !config.contains("torch_dtype");
    for (const char* field : {"dtype", "torch_dtype"}) {
        if (isTop ? saysNeither || config.contains(field) : member(config, field).is_string()) {
            config[field] = name;
        }
    }
    for (const auto& [key, value] : config.items()) {
        if (value.is_object() && key.ends_with("config") && key != "quantization_config") {
            setDtype(value, name, false);
        }
    }
}

class FilesBeside {
public:
    explicit FilesBeside(const Plan& plan)
    {
        for (const CheckpointPtr& side : {plan.model, plan.checkpoint}) {
            if (side && side->contents().folder) {
                m_folders.push_back(side->contents().folder);
            }
        }
    }

    /// The model's folder if it has this file, else the source's, else null.
    FolderPtr folderWith(const char* name) const
    {
        const auto found =
            std::ranges::find_if(m_folders, [name](const FolderPtr& each) { return each->hasFile(name); });
        return found == m_folders.end() ? nullptr : *found;
    }

    /// Files of one kind all come from one folder, since half of each of two tokenizers is none.
    void copyKind(const RE2& names, std::vector<FileLayout>& files) const
    {
        for (const FolderPtr& folder : m_folders) {
            if (copyFrom(*folder, names, files)) {
                return;
            }
        }
    }

    static bool copyFrom(const Folder& folder, const RE2& names, std::vector<FileLayout>& files)
    {
        const size_t before = files.size();
        for (const std::string& name : folder.list()) {
            if (RE2::FullMatch(name, names) && folder.hasFile(name)) {
                files.push_back(layoutPlainFile(name, folder.open(name)->readAll(maxCompanionBytes)));
            }
        }
        return files.size() > before;
    }

private:
    std::vector<FolderPtr> m_folders;
};

bool isDequantized(const Plan& plan, const Selection& selection)
{
    const auto dequantizes = [](const Rule& rule) {
        return rule.enabled && std::holds_alternative<DequantizeRule>(rule.action);
    };
    const auto isWeightScale = [&](const OutputTensor& output) { return contains(output.key, "weight_scale"); };
    return std::ranges::any_of(plan.rules, dequantizes) && std::ranges::none_of(selection.tensors, isWeightScale);
}

/// Whether a merge has left the head a tensor of its own, which loading must not tie away.
bool hasMergedHead(const Plan& plan)
{
    const auto merges = [&plan](size_t rule) { return std::holds_alternative<MergeLoraRule>(plan.rules[rule].action); };
    const auto head = std::ranges::find_if(
        plan.targets, [](const Target& each) { return each.key.ends_with("lm_head.weight") && each.tensor; });
    return head != plan.targets.end() && std::ranges::any_of(head->rules, merges) &&
           std::ranges::count(plan.targets, head->tensor, &Target::tensor) == 1;
}

void addConfig(const Folder& folder, Json config, Selection& selection, std::vector<FileLayout>& files)
{
    if (const auto dtype = mainFloatType(selection.tensors)) {
        setDtype(config, infoOf(*dtype).torchName, true);
    }
    config.erase("transformers_weights"); // it names a weights file that is not in the new folder
    if (config.contains("quantization_config")) {
        selection.warnings.emplace_back("config.json has a quantization_config; check that it still fits the weights");
    }
    if (config.contains("auto_map")) { // the model's own code, which from_pretrained looks for beside the config
        FilesBeside::copyFrom(folder, R"(.*\.py)", files);
    }
    files.push_back(layoutPlainFile(configName, formatJson(config, 8)));
}

} // namespace

std::vector<FileLayout> layoutFolder(const Plan& plan, Selection& selection, int64_t maxShardBytes)
{
    const FilesBeside companions(plan);
    const Contents& shapedLike = (plan.model ? plan.model : plan.checkpoint)->contents();
    std::vector<FileLayout> files;

    if (isAdapter(shapedLike) && shapedLike.folder->hasFile(adapterConfigName)) {
        files.push_back(layoutSafetensors("adapter_model.safetensors", selection.tensors)); // PEFT reads no shards
        FilesBeside::copyFrom(*shapedLike.folder, RE2::QuoteMeta(adapterConfigName), files);
    } else {
        const FolderPtr folder = companions.folderWith(configName);
        Json config = folder ? readJson(*folder->open(configName)) : Json();
        files = layoutShards(selection.tensors, maxShardBytes,
                             config.contains("_diffusers_version") ? "diffusion_pytorch_model" : "model");
        if (config.is_object()) {
            if (hasMergedHead(plan)) {
                config["tie_word_embeddings"] = false;
            }
            if (isDequantized(plan, selection)) {
                config.erase("quantization_config");
            }
            addConfig(*folder, config, selection, files);
        } else {
            selection.warnings.emplace_back(
                "There is no config.json beside the model or the checkpoint, and from_pretrained will need one");
        }
        companions.copyKind(R"(generation_config\.json)", files);
    }
    companions.copyKind(
        R"((tokenizer.*|vocab.*|special_tokens_map|added_tokens|normalizer|tekken|chat_template)\.json|)"
        R"((vocab.*|merges)\.txt|chat_template\.jinja|bpe\.codes|.*\.(model|spm|tiktoken))",
        files);
    companions.copyKind(R"(\w*processor_config\.json)", files);

    for (FileLayout& file : files) {
        file.needsCrcs = true; // for the manifest
    }
    files.push_back(layoutPlainFile(std::string(manifestName), manifestText(files)));
    return files;
}

} // namespace ckptscope
