#include "core/formats/deepspeed/tensor_parallel.h"

#include "core/formats/deepspeed/layout.h"
#include "core/formats/ranks/replicas.h"
#include "core/io/limits.h"

#include <re2/re2.h>

#include <algorithm>

namespace ckptscope::deepspeed {
namespace {

using pickle::Kind;
using pickle::Object;

const Object& affineMapOf(const Object& modelStates)
{
    return modelStates["universal_checkpoint_info"]["affine_map"];
}

Error unplaced(const std::string& why)
{
    return {ErrorKind::Unsupported, {}, "it is split over tensor-parallel ranks, and " + why};
}

/// Where a box of this size starts in a tensor, from DeepSpeed's offset and strides, which could describe any view.
Shape cornerOf(const Object& view, const Shape& size, const Shape& whole)
{
    const Shape strides = shapeOf(view.item(1));
    const Shape usual = contiguousStrides(whole);
    int64_t offset = view.item(0).integer;
    bool isBox = view.item(0).is(Kind::Int) && offset >= 0 && elementCount(whole) > 0 && size.size() == whole.size() &&
                 strides.size() == whole.size();
    Shape corner;
    for (size_t dim = 0; isBox && dim < whole.size(); ++dim) {
        corner.push_back(offset / usual[dim]);
        offset %= usual[dim];
        isBox = (size[dim] == 1 || strides[dim] == usual[dim]) && size[dim] <= whole[dim] - corner[dim];
    }
    return isBox && offset == 0 ? corner : throw unplaced("its pieces are not plain blocks of it");
}

Tensor joinPieces(const Object& map, const std::vector<Tensor>& shards)
{
    const Shape whole = shapeOf(map["logical_shape"]);
    if (map["ranks"].entries.size() != shards.size()) {
        throw unplaced("its map is for another number of them");
    }
    // By corner and size.
    std::map<std::pair<Shape, Shape>, std::vector<Tensor>> copies;
    for (const auto& [rank, share] : map["ranks"].entries) {
        const Tensor shard = rank->is(Kind::Int) && rank->integer >= 0 && rank->integer < std::ssize(shards)
                                 ? shards[rank->integer]
                                 : nullptr;
        if (!shard || shard->shape() != shapeOf((*share)["shard_shape"]) || shard->dtype() != shards[0]->dtype()) {
            throw unplaced("they do not hold the shapes and the type that its map gives");
        }
        for (const Object* piece : (*share)["pieces"].items) {
            if (piece->entries.size() != 4 || !(*piece)["locations"].isSequence()) {
                throw unplaced("its pieces are scaled, or otherwise changed");
            }
            if (const Shape size = shapeOf((*piece)["shape"]); elementCount(size) > 0) {
                copies[{cornerOf((*piece)["source"], size, whole), size}].push_back(
                    boxOf(shard, {cornerOf((*piece)["dest"], size, shard->shape()), size}));
            }
        }
    }
    std::vector<Piece> pieces;
    pieces.reserve(copies.size());
    for (const auto& [box, each] : copies) {
        pieces.push_back(
            {box.first, oneOfReplicas(each, Likeness::Drifting,
                                      "the tensor-parallel ranks hold different values for one piece of it")});
    }
    return assembled(shards[0]->dtype(), whole, std::move(pieces));
}

} // namespace

int64_t recordedTensorRanks(const Object& modelStates, const TagFiles& files)
{
    const int64_t ranks = modelStates["mp_world_size"].integer;
    const bool isAlone = !isPipelineRun(modelStates) && files.layers.empty() && files.experts.empty() &&
                         !files.isUniversal && ranks >= files.parts && ranks <= limits::ranks;
    return isAlone && affineMapOf(modelStates)["version"].integer == 1 ? ranks : 1;
}

StateDict joinAsRecorded(const std::vector<StateDict>& ranks, const Object& modelStates,
                         const std::set<std::string>& buffers)
{
    const auto shardsOf = [&ranks](const std::string& key) {
        std::vector<Tensor> shards;
        std::ranges::transform(ranks, std::back_inserter(shards),
                               [&key](const StateDict& rank) { return rank.find(key); });
        return shards;
    };
    // By the shards, since the map has only the first name of a tied weight.
    std::map<std::vector<Tensor>, Tensor> joined;
    for (const auto& [pattern, map] : affineMapOf(modelStates)["params"].entries) {
        static const RE2 escapesAndAnchors(R"(\\(.)|^\^|\$$)");
        std::string key = pattern->text;
        RE2::GlobalReplace(&key, escapesAndAnchors, R"(\1)");
        const std::vector<Tensor> shards = shardsOf(key);
        try {
            joined[shards] = shards[0] ? joinPieces(*map, shards) : nullptr;
        } catch (const Error& error) {
            joined[shards] = unreadableLike(*shards[0], error.cause());
        }
    }
    StateDict state = ranks[0];
    state.transform([&](const std::string& key, const Tensor& own) {
        const std::vector<Tensor> shards = shardsOf(key);
        if (const auto found = joined.find(shards); found != joined.end()) {
            return found->second;
        }
        const std::string whyNot = unplaced("nothing records how").cause();
        return buffers.contains(key) && std::ranges::count(shards, nullptr) == 0
                   ? oneOfReplicas(shards, Likeness::LastBits, whyNot)
                   : unreadableLike(*own, whyNot);
    });
    return state;
}

} // namespace ckptscope::deepspeed
