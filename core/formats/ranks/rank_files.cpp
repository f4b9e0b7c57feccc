#include "core/formats/ranks/rank_files.h"

#include "core/formats/ranks/rank_trees.h"
#include "core/formats/ranks/state_dict.h"
#include "core/formats/tensor_file.h"
#include "core/io/parallel.h"
#include "core/tensor/unjoined.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope {
namespace {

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
    const bool isSharded = holdsShards(opened.tree);
    const std::vector<std::string> names = familyOf(folder, file, isSharded);
    const bool isFlattened = std::ranges::any_of(findWeightsRoot(opened.tree).node->children,
                                                 [](const Node& node) { return namesFlatParameter(node.name); });
    if (names.size() == 1 && !isSharded && !isFlattened) {
        return opened;
    }
    folder.lookAhead(names);
    std::vector<Contents> ranks(names.size());
    std::vector<std::string> faults(names.size());
    parallelFor(names.size(), folder.readers(), [&](size_t rank, unsigned /*thread*/) {
        try {
            ranks[rank] = names[rank] == file ? opened : readTensorFile(folder.open(names[rank]));
        } catch (const Error& error) {
            faults[rank] = faultOf(names[rank], error);
        }
    });
    std::erase(faults, "");
    std::erase_if(ranks, [](const Contents& rank) { return rank.files.empty(); });

    Contents merged{
        .format = "per-rank files, " + counted(std::ssize(names), "rank"), .warnings = faults, .faults = faults};
    std::vector<const Node*> trees;
    for (const Contents& rank : ranks) {
        trees.push_back(&rank.tree);
        merged.files.push_back(rank.files.front());
    }
    merged.tree = mergeRankTrees(
        trees, {.areAllRead = faults.empty(),
                .note = faults.empty() ? "the ranks found are " + listSome(names, 3) : listSome(faults, 3)});
    return merged;
}

} // namespace ckptscope
