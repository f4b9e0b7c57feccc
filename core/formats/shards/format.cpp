#include "core/formats/format.h"

#include "core/formats/dcp/slices.h"
#include "core/formats/shards/index.h"
#include "core/formats/shards/shards.h"

namespace ckptscope {
namespace {

bool isShardIndex(const Candidate& file)
{
    return hasWeightMap(file.jsonText());
}

Contents readIndexedShards(const Candidate& file, bool /*useMasters*/)
{
    return readShards(file.folder(), file.source(), parseShardIndex(file.jsonText(), file.source()->name()));
}

void doubtLoneShard(const Location& file, Contents& contents)
{
    if (const auto warning = loneShardWarning(file.file); warning && !dcp::isSliceFileName(file.file)) {
        contents.addDoubt(*warning);
    }
}

std::optional<std::string> indexInPlaceOf(const Folder& folder, const std::string& file)
{
    return file.ends_with(".json") ? std::nullopt : findIndexOfShard(folder, file);
}

} // namespace

Format shardsFormat()
{
    return {
        .id = "shards",
        .name = "Index of shards",
        .endings = {".index.json"},
        .claims = isShardIndex,
        .read = readIndexedShards,
        .review = doubtLoneShard,
        .ownFiles = R"(\w*config\.json)",
        .standIn = indexInPlaceOf,
    };
}

} // namespace ckptscope
