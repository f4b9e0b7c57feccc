#include "core/formats/deepspeed/zero.h"

#include "core/formats/deepspeed/layout.h"
#include "core/formats/deepspeed/partitions.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/parallel.h"
#include "core/tensor/convert.h"
#include "core/tensor/transforms.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::deepspeed {
namespace {

using pickle::Kind;
using pickle::Object;

/// Runs `read` on each of the files in parallel. Those that fail become faults, and the others are recorded.
void readEach(const Folder& folder, const std::vector<std::string>& names, ZeroWeights& result,
              const std::function<void(size_t, TorchFile&)>& read)
{
    folder.lookAhead(names);
    std::vector<SourcePtr> sources(names.size());
    std::vector<std::string> faults(names.size());
    parallelFor(names.size(), folder.readers(), [&](size_t i, unsigned /*thread*/) {
        if (!folder.hasFile(names[i])) { // quicker than an exception, and a damaged count makes many
            faults[i] = names[i] + " is absent";
            return;
        }
        try {
            sources[i] = folder.open(names[i]);
            TorchFile file = readTorchFile(sources[i]);
            read(i, file);
        } catch (const Error& error) {
            faults[i] = faultOf(names[i], error);
        }
    });
    std::ranges::copy_if(sources, std::back_inserter(result.files),
                         [](const SourcePtr& each) { return each != nullptr; });
    std::ranges::copy_if(faults, std::back_inserter(result.faults),
                         [](const std::string& each) { return !each.empty(); });
}

Tensor flatTensor(TorchFile& file, const Object& object)
{
    const Tensor tensor = file.tensors.tensorOf(object);
    if (!tensor || tensor->presence() != Presence::Stored) {
        throw damaged({}, tensor ? tensor->reason() : "it holds something else where a tensor should be");
    }
    return reshaped(tensor, {tensor->count()});
}

std::optional<double> optimizerStep(TorchFile& file, const Object& optimizer)
{
    const auto& states = optimizer["state"].entries;
    for (const Object* step :
         {states.empty() ? &pickle::none() : &(*states[0].value)["step"], &optimizer["param_groups"].item(0)["step"]}) {
        if (const Tensor tensor = file.tensors.tensorOf(*step);
            tensor && tensor->count() == 1 && tensor->dtype() == DType::F32) {
            return readReals(*tensor, 0, 1)[0];
        }
        if (step->is(Kind::Int)) {
            return static_cast<double>(step->integer);
        }
    }
    return std::nullopt;
}

RankShare readShare(TorchFile& file)
{
    const Object& state = file.root()["optimizer_state_dict"];
    const bool isStage3 = state["fp32_flat_groups"].isSequence();
    const Object& groups = state[isStage3 ? "fp32_flat_groups" : "single_partition_of_fp32_groups"];
    if (!groups.isSequence()) {
        throw Error(ErrorKind::Unsupported, {}, "it has no fp32 partition in a layout that ckptscope knows");
    }
    requireKnownOptimizerState(state);
    const Object& stage = state["zero_stage"];
    const Object& count = state["partition_count"];
    RankShare share{.stage = isStage3 ? 3 : (stage.is(Kind::Call) ? stage.arg(0) : stage).integer,
                    .partitionCounts = count.integers().value_or(Shape{count.integer}),
                    .shapes = parseShapes(file.root()["param_shapes"])};
    share.step = isStage3 ? optimizerStep(file, state["optimizer_state_dict"]) : std::nullopt;
    for (const Object* group : groups.items) {
        share.groups.push_back(flatTensor(file, *group));
    }
    for (const Object* group : state["param_alignment_paddings"].items) {
        share.paddings.push_back(shapeOf(*group));
    }
    for (const Object* group : state["param_slice_mappings"].items) {
        auto& fragments = share.fragments.emplace_back();
        for (const auto& [name, address] : group->entries) {
            fragments.push_back({name->text, address->attribute("start").integer, address->attribute("numel").integer});
        }
    }
    return share;
}

void addUnreadable(const ParameterGroups& groups, const std::string& reason, std::vector<NamedTensor>& weights)
{
    for (const auto& group : groups) {
        for (const auto& [name, shape] : group) {
            weights.push_back({name, absentTensor(DType::F32, shape, Presence::Unreadable, reason)});
        }
    }
}

std::vector<std::string> namesOfRanks(int64_t ranks, const std::function<std::string(int64_t)>& nameOf)
{
    std::vector<std::string> names(ranks);
    for (int64_t rank = 0; rank < ranks; ++rank) {
        names[rank] = nameOf(rank);
    }
    return names;
}

/// Each rank has an equal share, or all of a weight that was never partitioned.
Tensor joinFrozen(const std::vector<Tensor>& fragments, const Shape& shape)
{
    const int64_t count = elementCount(shape);
    const int64_t share = fragments[0]->count();
    const bool areEqual =
        std::ranges::all_of(fragments, [share](const Tensor& each) { return each->count() == share; });
    if (!areEqual || (share != count && share != dividedUp(count, std::ssize(fragments)))) {
        return absentTensor(fragments[0]->dtype(), shape, Presence::Unreadable,
                            "it is frozen, and the ranks' fragments of it do not have the sizes that its shape gives");
    }
    return joinPadded(fragments, shape);
}

/// Stage 3 keeps a fragment of each frozen weight in every rank's model states.
void readFrozen(const Folder& folder, const TagFiles& files, int64_t part, const Object& modelStates,
                ZeroWeights& result)
{
    const ParameterGroups frozen = parseShapes(modelStates["frozen_param_shapes"]);
    if (!files.isStage3 || frozen.empty() || frozen[0].empty()) {
        return;
    }
    std::vector<std::vector<Tensor>> fragments(frozen[0].size(), std::vector<Tensor>(result.ranks));
    ZeroWeights read;
    const auto names = namesOfRanks(result.ranks, [&](int64_t rank) { return files.modelStates(part, rank); });
    readEach(folder, names, read, [&](size_t rank, TorchFile& file) {
        std::unordered_map<std::string_view, const Object*> byName;
        for (const auto& [name, fragment] : file.root()["frozen_param_fragments"].entries) {
            byName[name->text] = fragment;
        }
        for (size_t i = 0; i < frozen[0].size(); ++i) {
            const auto found = byName.find(frozen[0][i].name);
            fragments[i][rank] = flatTensor(file, found == byName.end() ? pickle::none() : *found->second);
        }
    });
    std::ranges::copy(read.files, std::back_inserter(result.files));
    std::ranges::copy(read.faults, std::back_inserter(result.faults));
    if (!read.faults.empty()) {
        addUnreadable(frozen, listSome(read.faults, 3), result.frozen);
        return;
    }
    for (size_t i = 0; i < frozen[0].size(); ++i) {
        result.frozen.push_back({frozen[0][i].name, joinFrozen(fragments[i], frozen[0][i].shape)});
    }
}

int64_t checkedRanks(int64_t ranks)
{
    if (ranks > limits::ranks) {
        throw overLimit({}, fmt::format("it claims {} ranks, where {} are allowed", ranks, limits::ranks));
    }
    if (ranks < 1) {
        throw damaged({}, fmt::format("it claims {} ranks", ranks));
    }
    return ranks;
}

} // namespace

ParameterGroups parseShapes(const Object& shapes)
{
    ParameterGroups groups;
    for (const Object* group : shapes.is(Kind::Dict) ? std::vector{&shapes} : shapes.items) {
        auto& parameters = groups.emplace_back();
        for (const auto& [name, shape] : group->entries) {
            if (!shape->integers()) {
                throw damaged({}, fmt::format("the shape of '{}' is malformed", name->text));
            }
            parameters.push_back({name->text, *shape->integers()});
        }
    }
    return groups;
}

ZeroWeights readZero(const Folder& folder, const TagFiles& files, int64_t part, const Object& modelStates)
{
    // Any one file tells how many there should be. Counting them would miss the last.
    RankShare first;
    const auto present = files.optimizerRanks.find(part);
    for (const int64_t rank : present == files.optimizerRanks.end() ? std::vector<int64_t>() : present->second) {
        ZeroWeights ignored;
        readEach(folder, {files.optimizerStates(part, rank)}, ignored,
                 [&first](size_t, TorchFile& file) { first = readShare(file); });
        if (!first.partitionCounts.empty()) {
            break;
        }
    }
    // With experts, no group need span all ranks.
    const bool trustsCounts = !first.partitionCounts.empty() && files.experts.empty();
    ZeroWeights result{.ranks = checkedRanks(trustsCounts ? std::ranges::max(first.partitionCounts)
                                                          : modelStates["dp_world_size"].integer),
                       .stage = files.isStage3 ? 3 : first.stage};

    std::vector<RankShare> shares(result.ranks);
    readEach(folder, namesOfRanks(result.ranks, [&](int64_t rank) { return files.optimizerStates(part, rank); }),
             result, [&shares](size_t rank, TorchFile& file) { shares[rank] = readShare(file); });
    ParameterGroups groups = parseShapes(modelStates["param_shapes"]);
    groups = groups.empty() ? first.shapes : groups;

    // Stage 3 has no 16-bit copy that would show a rank from another save.
    for (int64_t rank = 1; rank < result.ranks && result.faults.empty(); ++rank) {
        if (shares[rank].step && shares[0].step && shares[rank].step != shares[0].step) {
            result.faults.push_back(fmt::format("{} is from optimizer step {}, but {} from step {}",
                                                files.optimizerStates(part, rank), *shares[rank].step,
                                                files.optimizerStates(part, 0), *shares[0].step));
        }
    }
    if (result.faults.empty()) {
        try {
            const bool dataFirst = modelStates["ds_config"]["use_data_before_expert_parallelism"].integer != 0;
            result.masters = result.stage == 3 ? joinStage3(groups, shares)
                             : groups.empty()  ? joinByFragments(shares)
                                               : joinStage2(groups, shares, dataFirst);
        } catch (const Error& error) {
            result.faults.push_back(
                fmt::format("{} and its other ranks: {}", files.optimizerStates(part, 0), error.cause()));
        }
    }
    if (!result.faults.empty()) {
        addUnreadable(groups, listSome(result.faults, 3), result.masters);
    }
    readFrozen(folder, files, part, modelStates, result);
    return result;
}

ZeroWeights readUniversal(const Folder& folder, const TagFiles& files, int64_t part, const Object& modelStates)
{
    ZeroWeights result{.ranks = checkedRanks(modelStates["dp_world_size"].integer)};
    std::vector<Parameter> parameters;
    for (const auto& group : parseShapes(modelStates["param_shapes"])) {
        parameters.insert(parameters.end(), group.begin(), group.end());
    }
    // Experts of other ranks are in no param_shapes. Nor are aliases and frozen weights, but where DeepSpeed 0.20
    // writes those here, they are only the 16-bit copies widened.
    const bool listsNone = parameters.empty();
    for (const std::string& name :
         part == 0 && files.layers.empty() ? folder.child("zero")->list() : std::vector<std::string>()) {
        if ((listsNone || contains(name, "deepspeed_experts.")) && folder.hasFolder("zero/" + name) &&
            std::ranges::count(parameters, name, &Parameter::name) == 0) {
            parameters.push_back({name, {}});
        }
    }
    std::vector<std::string> names;
    for (const auto& [name, shape] : parameters) {
        names.push_back("zero/" + name + "/fp32.pt");
        if (!staysInside(names.back())) {
            throw damaged({}, fmt::format("the parameter name '{}' leads outside its folder", name));
        }
        result.masters.push_back(
            {name, absentTensor(DType::F32, shape, Presence::Unreadable, names.back() + " is absent or damaged")});
    }
    readEach(folder, names, result, [&](size_t i, TorchFile& file) {
        // From stages 1 and 2 it is a dict with the whole weight, and from stage 3 a padded vector.
        const Tensor whole = file.tensors.tensorOf(file.root()["param"]);
        result.masters[i].tensor = whole ? whole : joinPadded({flatTensor(file, file.root())}, parameters[i].shape);
    });
    readFrozen(folder, files, part, modelStates, result);
    return result;
}

} // namespace ckptscope::deepspeed
