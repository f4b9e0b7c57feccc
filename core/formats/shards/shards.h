#pragma once

#include "core/formats/shards/weights_file.h"
#include "core/formats/tensor_file.h"
#include "core/tensor/checkpoint.h"
#include "core/text/json.h"

/// Folders as transformers, PEFT, diffusers and ColossalAI write them: whole tensors, spread over files by an index.
namespace ckptscope {

struct ShardIndex;

/// Refuses, naming the shard, if one is absent or lacks a key that the index maps to it.
Contents readShards(const FolderPtr& folder, const SourcePtr& indexFile, const ShardIndex& index);

} // namespace ckptscope
