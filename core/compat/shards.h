#pragma once

#include "core/formats/shards/shards.h"

/// The released ways to read an index of shards.
namespace ckptscope {

bool looksLikeShardIndex(const Json& json);
Contents readShards(const FolderPtr& folder, const SourcePtr& indexFile, const Json& index);
/// Unset unless the text is an index.
std::optional<Contents> readPlainShards(const FolderPtr& folder, const SourcePtr& indexFile, std::string_view text);

} // namespace ckptscope
