#include "core/export/writers/folder/folder_config.h"

#include "core/export/key_changes.h"
#include "core/export/writers/folder/token_config.h"
#include "core/formats/shards/weights_file.h"
#include "core/io/error.h"
#include "core/model/model_config.h"
#include "core/remap/companions.h"
#include "core/remap/sources.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace ckptscope {
namespace {

constexpr const char* quantizationField = "quantization_config";

bool isTransformersConfig(const Json& config)
{
    return config.contains("model_type") || config.contains("architectures") || config.contains("transformers_version");
}

/// The configs of its parts and then its own, so that to change each in turn moves none that is yet to come.
std::vector<Json*> withSubConfigs(Json& config)
{
    std::vector<Json*> configs;
    for (const auto& [key, value] : config.items()) {
        if (value.is_object() && (key.ends_with("config") || value.contains("model_type")) &&
            key != quantizationField) {
            std::ranges::copy(withSubConfigs(value), std::back_inserter(configs));
        }
    }
    configs.push_back(&config);
    return configs;
}

bool isWideFloat(DType dtype)
{
    return isFloat(dtype) && !isFloat8(dtype);
}

/// The floating type of most elements, among those that a config can name.
std::optional<DType> mainFloatType(const std::vector<OutputTensor>& tensors)
{
    std::map<DType, int64_t> elements;
    for (const OutputTensor& output : tensors) {
        if (isWideFloat(output.dtype)) {
            elements[output.dtype] += output.tensor->count();
        }
    }
    const auto most = std::ranges::max_element(elements, {}, [](const auto& entry) { return entry.second; });
    return most == elements.end() ? std::nullopt : std::optional(most->first);
}

/// transformers 5 says "dtype" where 4 said "torch_dtype". Other libraries hand a new field to the model's constructor.
void setDtype(Json& config, std::string_view name)
{
    const bool saysNeither = !config.contains("dtype") && !config.contains("torch_dtype");
    for (const char* field : {"dtype", "torch_dtype"}) {
        if (isTransformersConfig(config) && (saysNeither || config.contains(field))) {
            config[field] = name;
        }
        for (Json* each : withSubConfigs(config)) {
            if (member(*each, field).is_string()) {
                (*each)[field] = name;
            }
        }
    }
}

/// The first key that shows these tensors to be quantized.
template <typename Named>
std::optional<std::string> signOfQuantization(const std::vector<Named>& tensors)
{
    const Companions companions(tensors);
    for (size_t index = 0; index < tensors.size(); ++index) {
        const Companion* companion = companions.at(index);
        const DType dtype = tensors[index].tensor->dtype();
        const bool isNarrow = isFloat8(dtype) || (!isFloat(dtype) && !isComplex(dtype) && dtype != DType::Unknown &&
                                                  contains(lastSegment(tensors[index].key), "weight"));
        if (companion ? companion->kind == CompanionKind::Quantization && companion->role != CompanionRole::Helper
                      : isNarrow && tensors[index].tensor->shape().size() >= 2) {
            return tensors[index].key;
        }
    }
    return std::nullopt;
}

bool statesQuantization(Json config)
{
    return std::ranges::any_of(withSubConfigs(config),
                               [](const Json* each) { return !member(*each, quantizationField).is_null(); });
}

bool isPlain(const Checkpoint& checkpoint)
{
    return !signOfQuantization(checkpoint.weights()) && !statesQuantization(readModelConfig(checkpoint.contents()));
}

bool putsFloatsForCodes(const Plan& plan)
{
    return std::ranges::any_of(plan.targets, [](const Target& target) {
        return target.status == Status::Matched && target.expected && target.expected->shape().size() >= 2 &&
               isWideFloat(target.tensor->dtype()) && !isWideFloat(target.expected->dtype());
    });
}

/// A quantized weight whose scale went with it when it was overridden, and did not come back.
std::optional<std::string> overriddenByFloats(const Plan& plan)
{
    const Companions companions(plan.checkpoint->added().empty() ? std::vector<NamedTensor>()
                                                                 : plan.checkpoint->base().weights());
    for (const auto& [index, companion] : companions.all()) {
        const SourceFate& fate = plan.sources[index];
        if (companion.kind == CompanionKind::Quantization && companion.isNeeded() && fate.dropped &&
            sourceRuleOf(plan.rules[fate.rules[0]]) &&
            std::ranges::none_of(plan.targets, [&, &scale = index](const Target& target) {
                return target.status == Status::Matched && target.key == plan.sourceKey(scale);
            })) {
            return plan.sourceKey(*companion.weight);
        }
    }
    return std::nullopt;
}

void fitQuantization(Json& config, const Plan& plan, Selection& selection)
{
    if (!statesQuantization(config)) {
        return;
    }
    const auto quantized = signOfQuantization(selection.tensors);
    const bool isDequantized = hasApplied<DequantizeRule>(plan);
    if (isDequantized && !quantized) {
        for (Json* each : withSubConfigs(config)) {
            each->erase(quantizationField);
        }
    } else if (isDequantized) {
        throw Error(ErrorKind::Refused, {},
                    fmt::format("some weights are dequantized and '{}' is not, so config.json would be wrong both with "
                                "its quantization_config and without",
                                *quantized),
                    Remedy::DoNotDequantize);
    } else if (const auto key = overriddenByFloats(plan)) {
        throw Error(
            ErrorKind::Refused, {},
            fmt::format(
                "another source has put plain floats at '{}', and config.json would have them read as quantized", *key),
            Remedy::Dequantize);
    } else if (isPlain(*plan.checkpoint) && (!quantized || putsFloatsForCodes(plan))) {
        throw Error(ErrorKind::Refused, {},
                    "its weights are plain floats, and the model's config.json would have them read as quantized",
                    "Give a model that is not quantized, or export to a single file");
    } else if (!quantized) {
        selection.warnings.emplace_back("config.json has a quantization_config, but no weight is stored as a quantized "
                                        "one; if they are plain floats, remove it before loading");
    }
}

/// Some models have adapters built in, as Phi-4 has for speech and vision. MLA's `q_lora_rank` is no adapter.
bool buildsAdapters(const Json& config)
{
    return std::ranges::any_of(config.items(), [](const auto& item) {
        const std::string& name = item.key();
        const Json& value = item.value();
        const bool isSet = value.is_structured() ? !value.empty() : value == true;
        return isSet && (contains(name, "lora") || contains(name, "adapter"));
    });
}

void refuseUnmergedAdapter(const Json& config, const Selection& selection)
{
    const Companions companions(selection.tensors);
    for (const auto& [index, companion] : companions.all()) {
        if (companion.kind == CompanionKind::Adapter && !buildsAdapters(config)) {
            throw Error(
                ErrorKind::Refused, {},
                fmt::format("the adapter is not merged ({}, first '{}'), so from_pretrained would build the base "
                            "model of config.json and not load it",
                            companion.scheme, selection.tensors[index].key),
                Remedy::MergeAnyAdapter);
        }
    }
}

void warnOfWrappers(Selection& selection)
{
    const auto wrapped = std::ranges::find_if(selection.tensors, [](const OutputTensor& output) {
        return !withoutWrappers(output.key).starts_with(split(output.key, '.').front());
    });
    if (wrapped != selection.tensors.end()) {
        selection.warnings.push_back(fmt::format(
            "from_pretrained will not find keys that still have a wrapper's prefix, such as {}; remove it with a rule",
            wrapped->key));
    }
}

/// Where both lie in one folder, its config is about the file that from_pretrained would load.
bool hasOwnConfig(const Contents& model, const Contents& checkpoint)
{
    const FolderPtr folder = describingFolder(model);
    if (!folder || !checkpoint.folder || folder->path() != checkpoint.folder->path()) {
        return true;
    }
    const auto weights = findStandardWeightsFile(*folder);
    return weights && std::ranges::count(model.files, folder->pathOf(*weights), &ByteSource::name) > 0;
}

} // namespace

FolderConfig folderConfigOf(const Plan& plan, Selection& selection)
{
    const Contents& checkpoint = plan.checkpoint->contents();
    FolderConfig config;
    KeyChanges changes;
    if (plan.model && hasOwnConfig(plan.model->contents(), checkpoint)) {
        config = {readModelConfig(plan.model->contents()), describingFolder(plan.model->contents())};
    }
    if (!config.json.is_object()) {
        config = {readModelConfig(checkpoint), describingFolder(checkpoint)};
        changes = config.json.is_object() ? keyChangesOf(plan, config.json) : KeyChanges();
    }
    Json& json = config.json;
    config.isOfDiffusers = json.contains("_diffusers_version");
    const bool isOfTransformers = !config.isOfDiffusers && isTransformersConfig(json);
    if (changes.layout.empty() && !changes.vocabularies.empty() && !isOfTransformers) {
        changes.layout = "the vocabulary has another size";
    }
    if (!json.is_object() || !changes.layout.empty()) {
        selection.warnings.push_back(
            json.is_object()
                ? fmt::format("No config.json is written, since the checkpoint's does not fit the result: {}. Add one "
                              "for from_pretrained, or give a model that has one",
                              changes.layout)
                : "There is no config.json for the model or beside the checkpoint, and from_pretrained will need one");
        return {.isOfDiffusers = config.isOfDiffusers};
    }

    if (isOfTransformers || config.isOfDiffusers) {
        refuseUnmergedAdapter(json, selection);
        warnOfWrappers(selection);
    }
    fitQuantization(json, plan, selection);
    if (const auto dtype = mainFloatType(selection.tensors); dtype && !config.isOfDiffusers) {
        setDtype(json, infoOf(*dtype).torchName);
    }
    if (isOfTransformers) {
        fitVocabularySize(json, changes.vocabularies, selection);
        fitTie(json, selection);
    }
    json.erase("transformers_weights"); // it names a weights file that is not in the new folder
    return config;
}

} // namespace ckptscope
