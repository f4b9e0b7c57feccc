#include "core/formats/shards/shards.h"

#include "core/formats/shards/index.h"
#include "core/io/arena_map.h"
#include "core/io/error.h"
#include "core/io/parallel.h"
#include "core/text/wording.h"

#include <fmt/format.h>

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

} // namespace

Contents readShards(const FolderPtr& folder, const SourcePtr& indexFile, const ShardIndex& index)
{
    std::vector<Shard> shards;
    for (const std::string& name : index.files) {
        shards.push_back({name});
    }
    for (size_t place = 0; place < index.entries.size(); ++place) {
        shards[index.entries[place].file].places.push_back(place);
    }
    if (std::ranges::all_of(index.files, staysInside)) {
        folder->lookAhead(index.files);
    }
    requireShardsPresent(*folder, shards, indexFile->name());

    Contents contents{.tree = dictNode(), .files = {indexFile}};
    contents.tree.children.resize(index.entries.size());
    parallelFor(shards.size(), folder->readers(), [&](size_t number, unsigned /*thread*/) {
        Shard& shard = shards[number];
        shard.contents = readTensorFile(folder->open(shard.name));
        std::vector<Node> nodes = std::move(shard.contents.tree.children);
        ArenaMap<std::string_view, Node*> byKey(nodes.size());
        for (Node& node : nodes) {
            byKey.emplace(node.name, &node);
        }
        // The index decides: a shard may hold more, such as another stage's copy of a buffer.
        for (const size_t place : shard.places) {
            const auto found = byKey.extract(index.entries[place].key);
            if (!found) {
                throw Error(ErrorKind::Damaged, folder->pathOf(shard.name),
                            fmt::format("it lacks '{}', which the index says it holds", index.entries[place].key),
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

} // namespace ckptscope
