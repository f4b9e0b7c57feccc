#pragma once

#include "core/formats/tensor_file.h"
#include "core/formats/weights_file.h"
#include "core/io/json.h"
#include "core/tensor/checkpoint.h"

/// Folders as transformers, PEFT, diffusers and ColossalAI write them: whole tensors, spread over files by an index.
namespace ckptscope {

bool looksLikeShardIndex(const Json& json);
/// Refuses, naming the shard, if one is absent or lacks a key that the index maps to it.
Contents readShards(const FolderPtr& folder, const SourcePtr& indexFile, const Json& index);
/// The same from the index's text, much faster. Unset unless that is an index in plain JSON.
std::optional<Contents> readPlainShards(const FolderPtr& folder, const SourcePtr& indexFile, std::string_view text);

} // namespace ckptscope
