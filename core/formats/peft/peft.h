#pragma once

#include "core/tensor/checkpoint.h"

#include <map>

namespace ckptscope {

/// What a LoRA merge needs beyond the tensors. The rank of each module is in its shapes.
struct LoraSettings {
    double alpha = 0;
    /// PEFT's `alpha_pattern`: regular expressions for the end of a module's path. The first that matches counts.
    std::vector<std::pair<std::string, double>> alphaPattern{};
    /// Divides alpha by the root of the rank, and not by the rank.
    bool rsLora = false;
    bool fanInFanOut = false;

    bool operator==(const LoraSettings&) const = default;
};

struct Adapter {
    CheckpointPtr tensors;
    LoraSettings settings;
    /// Weights that were trained with it and saved beside it, as LLaVA's projector is.
    std::vector<CheckpointPtr> sideFiles{};
    /// Whether its config says that a tied head shares what is done to the embedding.
    bool keepsTies = false;
    /// Files of weights beside it that a merge does not take, and that may have been trained with it.
    std::vector<std::string> unreadFiles{};
    /// Whether the settings are those of an adapter_config.json. Otherwise their alpha is the metadata's, or 0.
    bool hasConfig = true;
    /// What diffusers records for each part of a pipeline, such as "unet".
    std::map<std::string, LoraSettings> componentSettings{};
    /// The rest is from the config. A LoKr of whole factors shows its rank nowhere else; this has ranks for alphas.
    LoraSettings ranks{};
    bool usesDora = false;
    bool usesBias = false;
    /// The rows of trainable tokens, by the end of their module's path. An empty path is the embedding's.
    std::map<std::string, Shape> tokenRows{};
};

constexpr std::string_view adapterFormat = "PEFT adapter";
constexpr std::string_view adapterFormatId = "peft";

/// Whether it was opened from a file that PEFT names as an adapter's.
inline bool isAdapter(const Contents& contents)
{
    return contents.formatId == adapterFormatId;
}

/// Whether these are a folder's own weights, and from_pretrained would load an adapter from that folder with them.
bool isBesideAdapter(const Contents& contents);

/// Whether its config, its metadata or its tensors give an alpha, or it is of a kind that has none.
bool knowsItsAlpha(const Adapter& adapter);

/// A folder that PEFT's `save_pretrained` wrote, or any checkpoint of an adapter's tensors. Refuses, by name, each
/// setting that it does not understand.
Adapter openAdapter(const std::filesystem::path& path);

} // namespace ckptscope
