#include "core/formats/shards.h"

#include "core/io/arena_map.h"
#include "core/io/error.h"
#include "core/io/parallel.h"
#include "core/io/plain_json.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <unordered_map>

namespace ckptscope {
namespace {

struct Shard {
    std::string name;
    Contents contents{};
    /// Of its keys in the index.
    std::vector<size_t> places{};
};

void requireShardsPresent(const Folder& folder, const std::vector<Shard>& shards, const std::string& indexPath)
{
    std::vector<std::string> absent;
    for (const Shard& shard : shards) {
        if (!staysInside(shard.name)) {
            throw damaged(indexPath, fmt::format("it names the shard '{}', which is outside its folder", shard.name));
        }
        if (shard.name.starts_with("dtensor/")) {
            throw Error(ErrorKind::Unsupported, indexPath, fmt::format("'{}' is a distributed tensor", shard.name),
                        "Save the model again with gather_dtensor=True");
        }
        if (!folder.hasFile(shard.name)) {
            absent.push_back(shard.name);
        }
    }
    if (!absent.empty()) {
        throw Error(ErrorKind::NotFound, indexPath,
                    fmt::format("{} of its {} {} absent: {}", absent.size(), counted(std::ssize(shards), "shard"),
                                absent.size() == 1 ? "is" : "are", listSome(absent)),
                    "Download or copy the whole folder again");
    }
}

/// Keys and their files.
using WeightMap = std::vector<std::pair<std::string_view, std::string_view>>;

Contents readMapped(const FolderPtr& folder, const SourcePtr& indexFile, const WeightMap& weightMap)
{
    std::vector<Shard> shards;
    std::unordered_map<std::string_view, size_t> shardNumbers;
    for (size_t place = 0; place < weightMap.size(); ++place) {
        const auto [entry, isNew] = shardNumbers.try_emplace(weightMap[place].second, shards.size());
        (isNew ? shards.emplace_back(Shard{std::string(entry->first)}) : shards[entry->second]).places.push_back(place);
    }
    requireShardsPresent(*folder, shards, indexFile->name());

    Contents contents{.tree = dictNode(), .files = {indexFile}};
    contents.tree.children.resize(weightMap.size());
    parallelFor(shards.size(), defaultThreadCount(), [&](size_t number, unsigned /*thread*/) {
        Shard& shard = shards[number];
        shard.contents = readTensorFile(folder->open(shard.name));
        std::vector<Node> nodes = std::move(shard.contents.tree.children);
        ArenaMap<std::string_view, Node*> byKey(nodes.size());
        for (Node& node : nodes) {
            byKey.emplace(node.name, &node);
        }
        // The index decides: a shard may hold more, such as another stage's copy of a buffer.
        for (const size_t place : shard.places) {
            const auto found = byKey.extract(weightMap[place].first);
            if (!found) {
                throw Error(ErrorKind::Damaged, folder->pathOf(shard.name),
                            fmt::format("it lacks '{}', which the index says it holds", weightMap[place].first),
                            "The shards and the index come from different saves; copy the whole folder again");
            }
            contents.tree.children[place] = std::move(*found.mapped());
        }
    });
    contents.format = fmt::format("{}, {}", shards.empty() ? "index" : shards.front().contents.format,
                                  counted(std::ssize(shards), "shard"));
    for (const Shard& shard : shards) {
        contents.files.push_back(shard.contents.files.front());
    }
    if (folder->hasFolder("tmp_index_files")) {
        contents.addDoubt("tmp_index_files is still there, so ColossalAI's last save did not finish");
    }
    return contents;
}

} // namespace

bool looksLikeShardIndex(const Json& json)
{
    return member(json, "weight_map").is_object();
}

Contents readShards(const FolderPtr& folder, const SourcePtr& indexFile, const Json& index)
{
    WeightMap weightMap;
    for (const auto& [key, file] : member(index, "weight_map").get_ref<const Json::object_t&>()) {
        if (!file.is_string()) {
            throw damaged(indexFile->name(), fmt::format("it gives no file name for '{}'", key));
        }
        weightMap.emplace_back(key, file.get_ref<const std::string&>());
    }
    return readMapped(folder, indexFile, weightMap);
}

std::optional<Contents> readPlainShards(const FolderPtr& folder, const SourcePtr& indexFile, std::string_view text)
{
    constexpr size_t bytesPerKey = 80;
    WeightMap weightMap;
    {
        PlainJson json(text);
        ArenaSet<std::string_view> keys(text.size() / bytesPerKey);
        const bool isRead = json.takeObject([&](std::string_view field) {
            if (std::string_view ignored; field != "weight_map") {
                return json.takeNested(ignored);
            }
            return weightMap.empty() && json.takeObject([&](std::string_view key) {
                return keys.insert(key).second && json.takeString(weightMap.emplace_back(key, "").second);
            });
        });
        if (!isRead || !json.isAtEnd() || weightMap.empty()) {
            return std::nullopt;
        }
    }
    return readMapped(folder, indexFile, weightMap);
}

} // namespace ckptscope
