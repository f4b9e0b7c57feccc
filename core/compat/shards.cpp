#include "core/compat/shards.h"

#include "core/formats/shards/index.h"
#include "core/io/error.h"

namespace ckptscope {

bool looksLikeShardIndex(const Json& json)
{
    return member(json, "weight_map").is_object();
}

Contents readShards(const FolderPtr& folder, const SourcePtr& indexFile, const Json& index)
{
    return readShards(folder, indexFile, parseShardIndex(inlineJson(index), indexFile->name()));
}

std::optional<Contents> readPlainShards(const FolderPtr& folder, const SourcePtr& indexFile, std::string_view text)
{
    ShardIndex index;
    try {
        index = parseShardIndex(text, indexFile->name());
    } catch (const Error&) {
        return std::nullopt;
    }
    return readShards(folder, indexFile, index);
}

} // namespace ckptscope
