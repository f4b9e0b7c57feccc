#include "core/formats/megatron/rank.h"

#include "core/formats/torch_tree.h"
#include "core/formats/unnamed_masters.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::megatron {

using pickle::Kind;
using pickle::Object;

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
        const Object& optimizer = file.root()["optimizer"];
        MasterGroups groups;
        for (const Object* each : optimizer.isSequence() ? optimizer.items : std::vector{&optimizer}) {
            std::ranges::move(readMasterGroups(file, (*each)["fp32_from_fp16_params"], rank.state),
                              std::back_inserter(groups));
        }
        if (useMasters) {
            rank.warning = folder.hasFile(rankFolder + "/distrib_optim.pt")
                               ? "distrib_optim.pt holds the fp32 master weights without names, so they are not used"
                               : adoptUnnamedMasters(groups, rank.state);
        }
    } catch (const Error& error) {
        rank.fault = faultOf(name, error);
    }
    return rank;
}

} // namespace ckptscope::megatron
