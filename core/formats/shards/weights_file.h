#pragma once

#include "core/io/folder.h"

#include <array>
#include <optional>

/// Which file of a folder holds its weights.
namespace ckptscope {

/// In the order that transformers, and then PEFT and diffusers, try them.
inline constexpr auto standardWeightsNames = std::to_array<std::string_view>(
    {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json",
     "adapter_model.safetensors", "adapter_model.bin", "diffusion_pytorch_model.safetensors",
     "diffusion_pytorch_model.safetensors.index.json", "diffusion_pytorch_model.bin"});

/// Whether from_pretrained, in a folder with both, would take the first file and not the second.
bool isLoadedBefore(std::string_view first, std::string_view second);
/// Whether save_pretrained could have given this name to weights, a shard or an index.
bool isPretrainedWeightsName(std::string_view name);

/// The index in the same folder that names `file` as a shard.
std::optional<std::string> findIndexOfShard(const Folder& folder, const std::string& file);

/// By their names alone, in order: model-00001-of-00002.bin and its like for model.bin.index.json.
std::vector<std::string> likelyShardsOf(const Folder& folder, std::string_view index);

/// A warning if the name, such as "model-00002-of-00004.bin", shows that the file is one of several.
std::optional<std::string> loneShardWarning(const std::string& file);

std::optional<std::string> findStandardWeightsFile(const Folder& folder);

/// That, or else the only index or the only file that could hold weights. Refuses to choose between equals.
std::optional<std::string> findWeightsFile(const Folder& folder);

} // namespace ckptscope
