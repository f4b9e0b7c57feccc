#include "core/formats/peft/peft.h"

#include "core/formats/open.h"
#include "core/formats/safetensors/safetensors_header.h"
#include "core/formats/shards/weights_file.h"
#include "core/formats/table.h"
#include "core/io/error.h"
#include "core/text/json.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace ckptscope {
namespace {

constexpr const char* configName = "adapter_config.json";
constexpr std::array adapterFileNames{"adapter_model.safetensors", "adapter_model.bin"};
/// Where LLaVA and its descendants save the projector.
constexpr const char* trainedBesideName = "non_lora_trainables.bin";

/// The settings that are read here, or that leave a merge as it is. Any other must be switched off.
constexpr auto understoodSettings = std::to_array<std::string_view>(
    {"peft_type", "lora_alpha", "alpha_pattern", "use_rslora", "fan_in_fan_out", "init_lora_weights",
     "ensure_weight_tying", "alpha", "use_dora", "lora_bias", "trainable_token_indices", "token_indices",
     // What was adapted or saved, which the tensors show.
     "r", "rank_pattern", "target_modules", "exclude_modules", "layers_to_transform", "layers_pattern", "bias",
     "modules_to_save", "feedforward_modules", "use_effective_conv2d", "decompose_both", "decompose_factor",
     // Where it came from.
     "auto_mapping", "base_model_name_or_path", "revision", "task_type", "peft_version", "unsloth_fixed",
     // How it was trained or run.
     "inference_mode", "lora_dropout", "rank_dropout", "rank_dropout_scale", "module_dropout", "init_weights",
     "init_ia3_weights", "merge_weights", "runtime_config", "megatron_config", "megatron_core", "velora_config",
     "monteclora_config", "lora_dtype", "lorap_lr_ratio", "lorap_emb_lr",
     // These count only with the setting that they serve.
     "qalora_group_size", "loftq_config", "eva_config", "corda_config", "astra_config", "lora_ga_config"});

/// These leave the base as it is. Others subtract their first value from it, so the adapter fits only that changed
/// base.
constexpr auto understoodStarts = std::to_array<std::string_view>({"gaussian", "eva", "orthogonal", "mica", "nora"});

/// For a refusal to say what people call it.
std::string commonName(std::string_view setting)
{
    static constexpr auto names = std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"use_qalora", "QA-LoRA"},
         {"use_bdlora", "BD-LoRA"},
         {"alora_invocation_tokens", "activated LoRA"},
         {"arrow_config", "Arrow"},
         {"kasa_config", "KaSA"},

         {"layer_replication", "LoRA on replicated layers"},
         {"target_parameters", "LoRA on bare parameters"},

         {"pissa", "PiSSA"},
         {"olora", "OLoRA"},
         {"corda", "CorDA"},
         {"loftq", "LoftQ"},
         {"lora_ga", "LoRA-GA"}});
    const auto known = std::ranges::find_if(names, [&](const auto& each) { return setting.starts_with(each.first); });
    return known != names.end() ? std::string(known->second) : fmt::format("LoRA with '{}'", setting);
}

[[noreturn]] void refuseAdapter(const std::string& file, std::string_view kind, std::string_view field)
{
    throw Error(ErrorKind::Unsupported, file,
                fmt::format("this adapter is {} ({}), which cannot be merged here", kind, field),
                "Merge it with PEFT's merge_and_unload, and open the result");
}

void requireUnderstood(const Json& config, const std::string& file)
{
    constexpr std::array kinds{"LORA", "IA3", "LOHA", "LOKR", "TRAINABLE_TOKENS"};
    if (const Json& kind = member(config, "peft_type");
        std::ranges::none_of(kinds, [&kind](const char* each) { return kind == each; })) {
        refuseAdapter(file, kind.is_string() ? kind.get<std::string>() : "of no stated kind", "peft_type");
    }
    if (const Json& start = member(config, "init_lora_weights"); !start.is_null() && !start.is_boolean()) {
        const std::string method = lowerCase(start.is_string() ? start.get<std::string>() : inlineJson(start));
        if (std::ranges::count(understoodStarts, method) == 0) {
            refuseAdapter(file, commonName(method), "init_lora_weights");
        }
    }
    for (const auto& [field, value] : config.items()) {
        const bool isOn = value.is_boolean() ? value.get<bool>() : !value.empty();
        if (isOn && std::ranges::count(understoodSettings, field) == 0) {
            refuseAdapter(file, commonName(field), field);
        }
    }
}

LoraSettings settingsOf(const Json& config, const std::string& file)
{
    const auto alphaOf = [&file](const Json& value) {
        if (!value.is_number()) {
            throw damaged(file, "lora_alpha is absent, or an alpha is not a number");
        }
        return value.get<double>();
    };
    const Json& kind = member(config, "peft_type");
    const bool hasAlpha = kind != "IA3" && kind != "TRAINABLE_TOKENS";
    LoraSettings settings{.alpha = hasAlpha ? alphaOf(member(config, kind == "LORA" ? "lora_alpha" : "alpha")) : 0,
                          .rsLora = member(config, "use_rslora") == true,
                          .fanInFanOut = member(config, "fan_in_fan_out") == true};
    for (const auto& [pattern, alpha] : member(config, "alpha_pattern").items()) {
        settings.alphaPattern.emplace_back(pattern, alphaOf(alpha));
    }
    return settings;
}

LoraSettings ranksOf(const Json& config)
{
    const auto rankOf = [](const Json& value) { return value.is_number() ? value.get<double>() : 0; };
    LoraSettings ranks{rankOf(member(config, "r"))};
    for (const auto& [pattern, rank] : member(config, "rank_pattern").items()) {
        ranks.alphaPattern.emplace_back(pattern, rankOf(rank));
    }
    return ranks;
}

std::map<std::string, Shape> tokenRowsOf(const Json& config, const std::string& file)
{
    const Json& given = member(config, config.contains("token_indices") ? "token_indices" : "trainable_token_indices");
    const Json byModule = given.is_object() ? given : given.empty() ? Json::object() : Json{{"", given}};
    std::map<std::string, Shape> rows;
    for (const auto& [module, indices] : byModule.items()) {
        const auto naturals = naturalsIn(indices);
        if (!naturals) {
            throw damaged(file, "the indices of its trainable tokens are not a list of numbers");
        }
        rows[module] = *naturals;
    }
    return rows;
}

void readMetadata(Adapter& adapter)
{
    const Node* metadata = adapter.tensors->contents().tree.child("__metadata__");
    const auto textOf = [metadata](std::string_view name) {
        const Node* entry = metadata ? metadata->child(name) : nullptr;
        return entry ? entry->text : std::string();
    };
    for (const char* name : {"ss_network_alpha", "alpha", "lora_alpha"}) {
        const std::string text = textOf(name);
        std::from_chars(text.data(), text.data() + text.size(), adapter.settings.alpha);
    }
    adapter.settings.rsLora = lowerCase(textOf("use_rslora")) == "true";

    // diffusers flattens one config for each component: "unet.lora_alpha".
    const std::string& file = adapter.tensors->path();
    const std::string flattened = textOf("lora_adapter_metadata");
    const Json entries = flattened.empty() ? Json() : parseJson(flattened, file);
    std::map<std::string, Json> configs;
    for (const auto& [name, value] : entries.items()) {
        configs[std::string(parentPath(name))][std::string(lastSegment(name))] = value;
    }
    for (auto& [component, config] : configs) {
        config.emplace("peft_type", "LORA");
        requireUnderstood(config, file);
        adapter.componentSettings[component] = settingsOf(config, file);
    }
}

/// Under FSDP the Trainer puts the adapter into a folder of its own, below the config.
FolderPtr adapterConfigFolder(const Location& location)
{
    const FolderPtr& folder = location.folder;
    const FolderPtr above = folder->name().starts_with("pytorch_model_fsdp") ? folder->parent() : nullptr;
    return folder->hasFile(configName) ? folder : above && above->hasFile(configName) ? above : nullptr;
}

std::vector<std::string> unreadWeightFiles(const Adapter& adapter)
{
    // The adapter itself, the Trainer's state, and whole models.
    static const RE2 known(R"((adapter_model|optimizer|scheduler|scaler|rng_state|random_states|training_args|)"
                           R"(pytorch_model|model|sampler)([-_.].*)?)");
    std::vector<std::string> names;
    try {
        names = adapter.tensors->contents().folder->list();
    } catch (const Error&) {
        return {"any other file (its folder cannot be listed)"};
    }
    std::erase_if(names, [&adapter](const std::string& name) {
        return !hasTensorFileEnding(name) || RE2::FullMatch(name, known) || name == trainedBesideName ||
               adapter.tensors->path().ends_with(name);
    });
    return names;
}

} // namespace

bool isBesideAdapter(const Contents& contents)
{
    const FolderPtr& folder = contents.folder;
    if (!folder || isAdapter(contents) || contents.files.empty() || !folder->hasFile(configName)) {
        return false;
    }
    const auto isOpened = [&](std::string_view name) { return contents.files[0]->name() == folder->pathOf(name); };
    return std::ranges::any_of(standardWeightsNames, isOpened) &&
           std::ranges::any_of(adapterFileNames, [&folder](const char* name) { return folder->hasFile(name); });
}

bool knowsItsAlpha(const Adapter& adapter)
{
    return adapter.hasConfig || adapter.settings.alpha > 0 || !adapter.componentSettings.empty() ||
           std::ranges::any_of(adapter.tensors->weights(),
                               [](const NamedTensor& each) { return each.key.ends_with(".alpha"); });
}

Adapter openAdapter(const std::filesystem::path& path)
{
    Location location = locate(path);
    // The Trainer's folder may hold the whole training state too.
    for (const char* name : adapterFileNames) {
        if ((location.file.empty() || location.file == configName) && location.folder->hasFile(name)) {
            location.file = name;
        }
    }
    FolderPtr folder = adapterConfigFolder(location);
    // In an archive or a run, only opening it finds the folder.
    const CheckpointPtr found = folder ? nullptr : openCheckpoint(location);
    folder = folder ? folder : adapterConfigFolder({found->contents().folder, {}});
    if (!folder) {
        Adapter adapter{.tensors = found, .settings = {}, .hasConfig = false};
        readMetadata(adapter);
        return adapter;
    }
    const SourcePtr file = folder->open(configName);
    const Json config = readJson(*file);
    requireUnderstood(config, file->name());
    Adapter adapter{.tensors = found ? found : openCheckpoint(location),
                    .settings = settingsOf(config, file->name()),
                    .keepsTies = member(config, "ensure_weight_tying") == true,
                    .ranks = ranksOf(config),
                    .usesDora = member(config, "use_dora") == true,
                    .usesBias = member(config, "lora_bias") == true,
                    .tokenRows = tokenRowsOf(config, file->name())};
    if (folder->hasFile(trainedBesideName)) {
        adapter.sideFiles.push_back(openCheckpoint(Location{folder, trainedBesideName}));
    }
    adapter.unreadFiles = unreadWeightFiles(adapter);
    return adapter;
}

} // namespace ckptscope
