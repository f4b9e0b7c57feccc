#include "core/formats/megatron/rank.h"

#include "core/formats/ranks/unnamed_masters.h"
#include "core/formats/torch/torch_tree.h"
#include "core/tensor/masters.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::megatron {

using pickle::Kind;
using pickle::Object;

namespace {

/// Chained optimizers are lists, and Muon's are chained again.
void addMasterGroups(TorchFile& file, const Object& optimizer, const StateDict& state, int depth, MasterGroups& groups)
{
    constexpr int deepestChain = 2;
    const Object& own = optimizer["fp32_from_fp16_params"];
    std::ranges::move(readMasterGroups(file, own.isSequence() ? own : optimizer["fp32_from_fp16"], state),
                      std::back_inserter(groups));
    for (size_t i = 0; i < optimizer.items.size() && depth < deepestChain; ++i) {
        addMasterGroups(file, optimizer.item(i), state, depth + 1, groups);
    }
}

/// Such as distrib_optim.pt, and Muon's layer_wise_optimizer_0.pt.
std::vector<std::string> optimizerFilesIn(const Folder& rankFolder)
{
    std::vector<std::string> names = rankFolder.list();
    std::erase_if(names,
                  [](const std::string& name) { return !contains(name, "optim") || name == "model_optim_rng.pt"; });
    return names;
}

/// Returns a warning if there are masters that are not used.
std::optional<std::string> adoptMasters(TorchFile& file, const std::vector<std::string>& otherFiles, StateDict& state)
{
    const auto isWidened = [](const NamedTensor& each) { return originOf(*each.tensor) == Origin::Widened; };
    const Object& optimizer = file.root()["optimizer"];
    MasterGroups groups;
    addMasterGroups(file, optimizer, state, 0, groups);
    const bool hasGroups = std::ranges::any_of(groups, [](const auto& group) { return !group.empty(); });
    std::optional<std::string> warning = adoptUnnamedMasters(groups, state);
    if (warning || std::ranges::none_of(state.weights(), isWidened)) {
        return warning;
    }
    if (!otherFiles.empty()) {
        return fmt::format(
            "The fp32 master weights in {} have no names, so they are not used: their 16-bit weights are "
            "widened",
            listSome(otherFiles, 2));
    }
    if (!hasGroups && !optimizer.is(Kind::None)) {
        return "The optimizer's state has no fp32 master weights in a layout that ckptscope knows, so the 16-bit "
               "weights "
               "are widened";
    }
    return std::nullopt;
}

} // namespace

std::string fileIn(const Folder& folder, const std::string& rankFolder)
{
    const std::string apart = rankFolder + "/model_rng.pt"; // some releases saved the optimizer apart
    return folder.hasFile(apart) ? apart : rankFolder + "/model_optim_rng.pt";
}

Rank readRank(const Folder& folder, const std::string& rankFolder, bool useMasters)
{
    Rank rank;
    const std::string name = fileIn(folder, rankFolder);
    try {
        rank.source = folder.open(name);
        TorchFile file = readTorchFile(rank.source);
        for (const Object* chunk = &file.root()[file.root()["model"].is(Kind::Dict) ? "model" : "model0"];
             chunk->is(Kind::Dict); chunk = &file.root()[fmt::format("model{}", ++rank.chunks)]) {
            rank.copies.add(treeOf(file, *chunk), std::to_string(rank.chunks));
        }
        if (rank.chunks == 0) {
            throw damaged({}, "it holds no model");
        }
        rank.state = rank.copies;
        rank.iteration = file.root()["iteration"].integer;
        if (useMasters) {
            rank.warning = adoptMasters(file, optimizerFilesIn(*folder.child(rankFolder)), rank.state);
        }
    } catch (const Error& error) {
        rank.fault = faultOf(name, error);
    }
    return rank;
}

} // namespace ckptscope::megatron
