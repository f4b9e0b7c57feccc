#include "core/formats/rank_files.h"

#include "core/formats/rank_shard.h"
#include "core/formats/state_dict.h"
#include "core/formats/tensor_file.h"
#include "core/io/parallel.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope {
namespace {

const RankShard* shardIn(const Node& node)
{
    return dynamic_cast<const RankShard*>(node.tensor.get());
}

bool holdsShards(const Node& node)
{
    return shardIn(node) || std::ranges::any_of(node.children, holdsShards);
}

/// The files of all ranks in order, also those that should be there and are not.
std::vector<std::string> familyOf(const Folder& folder, const std::string& file, bool isSharded)
{
    static const RE2 saysRank(R"((.*rank[_-]?)(\d{1,5})(\D.*|))");
    static const RE2 lastNumber(R"((.*\D|)(\d{1,5})(\D*))");
    static const RE2 worldSize(R"(world_size_(\d{1,5})_)");
    std::string front;
    std::string digits;
    std::string back;
    if (!RE2::FullMatch(file, saysRank, &front, &digits, &back) &&
        !(isSharded && RE2::FullMatch(file, lastNumber, &front, &digits, &back))) {
        return {file};
    }
    std::map<int64_t, std::string> present;
    for (const std::string& name : folder.list()) {
        const bool fits = name.size() > front.size() + back.size() && name.starts_with(front) && name.ends_with(back);
        const auto rank =
            fits ? parseNatural(name.substr(front.size(), name.size() - front.size() - back.size())) : std::nullopt;
        if (rank && *rank < 100'000) {
            present[*rank] = name;
        }
    }
    int64_t ranks = 0;
    if (!RE2::PartialMatch(file, worldSize, &ranks)) {
        ranks = present.empty() ? 0 : present.rbegin()->first + 1;
        // Unless the contents or an unbroken run from 0 say so, the number may be a step or a LoRA's rank.
        if (ranks != std::ssize(present) && !(isSharded && contains(front, "rank"))) {
            return {file};
        }
    }
    std::vector<std::string> names(ranks);
    for (int64_t rank = 0; rank < ranks; ++rank) {
        names[rank] = present.contains(rank)
                          ? present[rank]
                          : fmt::format("{}{:0{}}{}", front, rank, digits[0] == '0' ? digits.size() : 1, back);
    }
    return std::ranges::count(names, file) > 0 ? names : std::vector{file};
}

bool looksEqual(const Recipe& first, const Tensor& other)
{
    constexpr int64_t sampled = 1024;
    if (!other || other->shape() != first.shape() || other->dtype() != first.dtype() ||
        other->presence() != Presence::Stored) {
        return false;
    }
    const int64_t count = std::min(first.count(), sampled);
    const auto middleOf = [count](const Recipe& tensor) {
        std::vector<std::byte> bytes(count * sizeOf(tensor.dtype()));
        readSlab(tensor, (tensor.count() - count) / 2, count, bytes.data());
        return bytes;
    };
    return middleOf(first) == middleOf(*other);
}

struct Merger {
    bool isSharded = false;
    bool isComplete = false;
    /// Which files are lost, or else which were used.
    std::string fault;

    /// `ranks` has each rank's node at this place; `merged` starts as a copy of the first.
    void merge(Node& merged, const std::vector<const Node*>& ranks) const
    {
        if (merged.tensor) {
            merged.tensor = mergeTensor(merged, ranks);
        }
        for (size_t place = 0; place < merged.children.size(); ++place) {
            Node& child = merged.children[place];
            std::vector<const Node*> others;
            for (const Node* rank : ranks) {
                const bool inStep = place < rank->children.size() && rank->children[place].name == child.name;
                if (const Node* found = inStep ? &rank->children[place] : rank->child(child.name)) {
                    others.push_back(found);
                }
            }
            merge(child, others);
        }
    }

    Tensor mergeTensor(const Node& node, const std::vector<const Node*>& ranks) const
    {
        if (node.name.ends_with("flat_param")) {
            return unreadableLike(*node.tensor,
                                  "FSDP's local state dict flattens many parameters into one and saves neither "
                                  "their names nor their shapes; save a sharded or full state dict instead");
        }
        std::vector<const RankShard*> shards;
        for (const Node* rank : ranks) {
            if (const RankShard* shard = shardIn(*rank)) {
                shards.push_back(shard);
            }
        }
        if (!shards.empty()) {
            return mergeRankShards(shards, fault);
        }
        // Beside sharded tensors, a plain one is a buffer, and the first rank's counts.
        const auto agrees = [&node](const Node* rank) { return looksEqual(*node.tensor, rank->tensor); };
        if (isSharded || node.tensor->presence() != Presence::Stored ||
            (isComplete && std::ranges::all_of(ranks, agrees))) {
            return node.tensor;
        }
        return unreadableLike(*node.tensor,
                              isComplete ? "it differs between the ranks' files, which do not record how it is split; "
                                           "to take one rank as it is, open a renamed copy of its file"
                                         : fault);
    }
};

/// With pipeline stages, later ranks have keys that the first lacks.
void addOtherKeys(Node& merged, const Node& rank)
{
    for (size_t place = 0; place < rank.children.size(); ++place) {
        const Node& child = rank.children[place];
        const bool inStep = place < merged.children.size() && merged.children[place].name == child.name;
        const auto known = inStep ? merged.children.begin() + static_cast<ptrdiff_t>(place)
                                  : std::ranges::find(merged.children, child.name, &Node::name);
        if (known == merged.children.end()) {
            merged.children.push_back(child);
        } else {
            addOtherKeys(*known, child);
        }
    }
}

} // namespace

std::optional<std::string> findRankFile(const Folder& folder)
{
    static const RE2 rankFile(R"((.*rank[_-]?)\d+(\D*\.(?:pt|pth|bin|ckpt)))");
    static const RE2 sideFile("optim|extra_state|rng|scheduler");
    std::map<std::string, std::string> families;
    for (const std::string& name : folder.list()) {
        std::string front;
        std::string back;
        if (RE2::FullMatch(name, rankFile, &front, &back) && !RE2::PartialMatch(name, sideFile)) {
            families.emplace(front + back, name);
        }
    }
    if (families.size() != 1) {
        return std::nullopt;
    }
    const std::string& name = families.begin()->second;
    return contains(name, "world_size") || familyOf(folder, name, false).size() > 1 ? std::optional(name)
                                                                                    : std::nullopt;
}

std::string readableRank(const Folder& folder, const std::string& file)
{
    const auto isReadable = [&folder](const std::string& name) {
        try {
            readTensorFile(folder.open(name));
            return true;
        } catch (const Error&) {
            return false;
        }
    };
    if (!contains(file, "world_size") || isReadable(file)) {
        return file;
    }
    const std::vector<std::string> names = familyOf(folder, file, false);
    const auto found = std::ranges::find_if(names, isReadable);
    return found == names.end() ? file : *found;
}

Contents mergeRankFiles(const Folder& folder, const std::string& file, Contents opened)
{
    Merger merger{.isSharded = holdsShards(opened.tree)};
    const std::vector<std::string> names = familyOf(folder, file, merger.isSharded);
    const bool isFlattened = std::ranges::any_of(findWeightsRoot(opened.tree).node->children,
                                                 [](const Node& node) { return node.name.ends_with("flat_param"); });
    if (names.size() == 1 && !merger.isSharded && !isFlattened) {
        return opened;
    }
    std::vector<Contents> ranks(names.size());
    std::vector<std::string> faults(names.size());
    parallelFor(names.size(), defaultThreadCount(), [&](size_t rank, unsigned /*thread*/) {
        try {
            ranks[rank] = names[rank] == file ? opened : readTensorFile(folder.open(names[rank]));
        } catch (const Error& error) {
            faults[rank] = faultOf(names[rank], error);
        }
    });
    std::erase(faults, "");
    std::erase_if(ranks, [](const Contents& rank) { return rank.files.empty(); });
    merger.isComplete = faults.empty();
    merger.fault = faults.empty() ? "the ranks found are " + listSome(names, 3) : listSome(faults, 3);

    Contents merged{
        .format = "per-rank files, " + counted(std::ssize(names), "rank"), .tree = ranks[0].tree, .warnings = faults};
    std::vector<const Node*> trees;
    for (const Contents& rank : ranks) {
        addOtherKeys(merged.tree, rank.tree);
        trees.push_back(&rank.tree);
        merged.files.push_back(rank.files.front());
    }
    merger.merge(merged.tree, trees);
    return merged;
}

} // namespace ckptscope
