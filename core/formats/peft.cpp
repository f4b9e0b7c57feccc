#include "core/formats/peft.h"

#include "core/formats/open.h"
#include "core/io/error.h"
#include "core/io/json.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <array>

namespace ckptscope {
namespace {

constexpr const char* configName = "adapter_config.json";

struct Variant {
    std::string_view field;
    std::string_view name;
};

/// Each is LoRA with something more than `W + scale * B @ A`.
constexpr auto variants = std::to_array<Variant>({{"use_dora", "DoRA"},
                                                  {"use_qalora", "QA-LoRA"},
                                                  {"use_bdlora", "BD-LoRA"},
                                                  {"alora_invocation_tokens", "activated LoRA"},
                                                  {"arrow_config", "Arrow"},
                                                  {"lora_bias", "LoRA with a bias of its own"},
                                                  {"layer_replication", "LoRA on replicated layers"},
                                                  {"target_parameters", "LoRA on bare parameters"},
                                                  {"trainable_token_indices", "LoRA with trainable tokens"}});

/// These subtract their first value from the base, so the adapter fits only that changed base.
constexpr auto residualStarts = std::to_array<Variant>(
    {{"pissa", "PiSSA"}, {"olora", "OLoRA"}, {"corda", "CorDA"}, {"loftq", "LoftQ"}, {"lora_ga", "LoRA-GA"}});

[[noreturn]] void refuse(const std::string& file, std::string_view kind, std::string_view field)
{
    throw Error(ErrorKind::Unsupported, file,
                fmt::format("this adapter is {} ({}), and only plain LoRA and rsLoRA can be merged here", kind, field),
                "Merge it with PEFT's merge_and_unload, and open the result");
}

void requirePlainLora(const Json& config, const std::string& file)
{
    if (const Json& kind = member(config, "peft_type"); kind != "LORA") {
        refuse(file, kind.is_string() ? kind.get<std::string>() : "of no stated kind", "peft_type");
    }
    for (const auto& [field, name] : variants) {
        if (const Json& value = member(config, field); value.is_boolean() ? value.get<bool>() : !value.empty()) {
            refuse(file, name, field);
        }
    }
    const Json& start = member(config, "init_lora_weights");
    const std::string method = lowerCase(start.is_string() ? start.get<std::string>() : "");
    for (const auto& [prefix, name] : residualStarts) {
        if (method.starts_with(prefix)) {
            refuse(file, name, "init_lora_weights");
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
    LoraSettings settings{.alpha = alphaOf(member(config, "lora_alpha")),
                          .rsLora = member(config, "use_rslora") == true,
                          .fanInFanOut = member(config, "fan_in_fan_out") == true};
    for (const auto& [pattern, alpha] : member(config, "alpha_pattern").items()) {
        settings.alphaPattern.emplace_back(pattern, alphaOf(alpha));
    }
    return settings;
}

} // namespace

Adapter openAdapter(const std::filesystem::path& path)
{
    Location location = locate(path);
    if (!location.folder->hasFile(configName)) {
        throw Error(ErrorKind::NotFound, location.path(),
                    fmt::format("it is not a PEFT adapter: there is no {}, which holds alpha", configName),
                    "Give the folder that save_pretrained wrote; for pairs inside the checkpoint, give their alpha");
    }
    const SourcePtr file = location.folder->open(configName);
    const Json config = readJson(*file);
    requirePlainLora(config, file->name());
    // The Trainer's folder may hold the whole training state too.
    for (const char* name : {"adapter_model.safetensors", "adapter_model.bin"}) {
        if ((location.file.empty() || location.file == configName) && location.folder->hasFile(name)) {
            location.file = name;
        }
    }
    return {openCheckpoint(location), settingsOf(config, file->name())};
}

} // namespace ckptscope
