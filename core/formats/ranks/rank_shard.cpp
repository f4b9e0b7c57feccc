#include "core/formats/ranks/rank_shard.h"

#include "core/formats/ranks/replicas.h"
#include "core/io/checked.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

using pickle::Kind;
using pickle::Object;

[[noreturn]] void unmergeable(std::string why)
{
    throw Error(ErrorKind::Unsupported, {}, "it is one rank's share of a tensor, and " + std::move(why));
}

RankShard::Placement parsePlacement(const Object& placement, int64_t dims)
{
    const std::string_view kind = placement.shortName();
    if (kind == "Replicate") {
        return {};
    }
    // The state is a dict or a tuple, depending on the release.
    const auto field = [&placement](const char* name, size_t position) -> const Object& {
        return placement.state && placement.state->item(position).is(Kind::Int) ? placement.state->item(position)
                                                                                : placement.attribute(name);
    };
    const Object& dim = field("dim", 0);
    if ((kind != "Shard" && kind != "_StridedShard") || !dim.is(Kind::Int) || dim.integer < -dims ||
        dim.integer >= dims) {
        unmergeable(fmt::format("its placement {} cannot be merged", kind));
    }
    return {(dim.integer + dims) % dims, kind == "Shard" ? 1 : field("split_factor", 1).integer};
}

RankShard::Share parseDTensor(TorchTensors& tensors, const Object& state, int64_t dims)
{
    Object instance{.state = &state};
    const Object& spec = instance.attribute("_spec");
    RankShard::Share share{.local = tensors.tensorOf(instance.attribute("_local_tensor")),
                           .coordinate =
                               spec.attribute("mesh").attribute("_coordinate_on_dim").integers().value_or(Shape())};
    for (const Object* placement : spec.attribute("placements").items) {
        share.placements.push_back(parsePlacement(*placement, dims));
    }
    for (const Object* order : spec.attribute("shard_order").items) { // (tensor dimension, mesh dimensions)
        if (const auto meshDims = order->arg(1).integers(); !meshDims || !std::ranges::is_sorted(*meshDims)) {
            unmergeable("its shard_order is not the order of the mesh");
        }
    }
    if (!share.local || share.local->dtype() == DType::Unknown) {
        unmergeable(share.local ? share.local->reason()
                                : fmt::format("that share is made by {}, which ckptscope does not decode",
                                              instance.attribute("_local_tensor").fullName()));
    }
    if (share.placements.empty() || share.coordinate.size() != share.placements.size() ||
        std::ranges::min(share.coordinate) < 0) {
        unmergeable("its place in the device mesh is not recorded");
    }
    return share;
}

RankShard::Share parseShardedTensor(TorchTensors& tensors, const Object& state)
{
    RankShard::Share share;
    for (const Object* shard : state.item(0).items) {
        const auto start = shard->attribute("metadata").attribute("shard_offsets").integers();
        const Tensor local = tensors.tensorOf(shard->attribute("tensor"));
        if (!start || !local) {
            unmergeable("its offsets are not recorded");
        }
        share.pieces.push_back({*start, local});
    }
    return share;
}

/// Each mesh dimension cuts what the earlier ones left, as torch.chunk does. A strided shard cuts last.
std::optional<Piece> placeInMesh(const RankShard& shard, const Shape& mesh)
{
    const auto& [pieces, local, placements, coordinate] = shard.share();
    Box box = Box::whole(shard.shape());
    Shape cuts(box.size.size(), 1);
    const auto cut = [&](size_t meshDim, int64_t dim, int64_t index) {
        const int64_t chunk = dividedUp(box.size[dim], mesh[meshDim]);
        const int64_t start = std::min(checkedMultiply(chunk, index), box.size[dim]);
        box.start[dim] += start;
        box.size[dim] = std::min(chunk, box.size[dim] - start);
        cuts[dim] = checkedMultiply(cuts[dim], mesh[meshDim]);
    };
    for (size_t i = 0; i < mesh.size(); ++i) {
        if (placements[i].dim && placements[i].splitFactor == 1) {
            cut(i, *placements[i].dim, coordinate[i]);
        }
    }
    for (size_t i = mesh.size(); i-- > 0;) {
        if (placements[i].dim && placements[i].splitFactor != 1) {
            if (placements[i].splitFactor != cuts[*placements[i].dim]) {
                return std::nullopt;
            }
            cut(i, *placements[i].dim, coordinate[i]);
        }
    }
    const bool fits = local->shape() == box.size || (local->count() == 0 && elementCount(box.size) == 0);
    return fits ? std::optional(Piece{box.start, local}) : std::nullopt;
}

/// The ranks' copies of one piece, and their places in the mesh.
struct CopiesOfPiece {
    std::vector<Tensor> tensors;
    std::set<Shape> coordinates;

    /// Ranks at one place of the mesh differ along an axis that the mesh does not have, as with expert parallelism.
    Tensor merged() const
    {
        return coordinates.size() == tensors.size()
                   ? oneOfReplicas(tensors, Likeness::Drifting,
                                   "it is recorded as replicated, but the ranks hold different values")
                   : oneOfReplicas(tensors, Likeness::Exact,
                                   "ranks hold different values for the same part of it, so it is also split in a way "
                                   "that the files do not record, such as by expert or pipeline parallelism");
    }
};

} // namespace

RankShard::RankShard(DType dtype, Shape shape, Share share)
    : Recipe(dtype, std::move(shape), Presence::Unreadable,
             "it is one rank's share of a tensor, and the other ranks' files were not found"),
      m_share(std::move(share))
{
}

void RankShard::readBox(const Box& /*box*/, std::byte* /*out*/) const
{
    throw Error(ErrorKind::Refused, {}, reason());
}

Tensor parseRankShard(TorchTensors& tensors, std::string_view className, const Recipe& whole, const Object& state)
{
    if (className != "DTensor" && className != "ShardedTensor") {
        return nullptr;
    }
    return std::make_shared<RankShard>(whole.dtype(), whole.shape(),
                                       className == "DTensor" ? parseDTensor(tensors, state, std::ssize(whole.shape()))
                                                              : parseShardedTensor(tensors, state));
}

Tensor mergeRankShards(const std::vector<const RankShard*>& shards, const std::string& fault)
{
    const RankShard& first = *shards.front();
    const auto refused = [&](std::string_view why) {
        return absentTensor(first.dtype(), first.shape(), Presence::Unreadable, fmt::format("{}; {}", why, fault));
    };
    // Each release pickles the mesh another way, so its shape is taken from the ranks. If the last are lost, the
    // others' shares come out too small, and that is noticed.
    Shape mesh(first.share().coordinate.size(), 1);
    for (const RankShard* shard : shards) {
        if (shard->shape() != first.shape() || shard->share().coordinate.size() != mesh.size() ||
            !std::ranges::equal(shard->share().placements, first.share().placements, {}, &RankShard::Placement::dim,
                                &RankShard::Placement::dim)) {
            return refused("the ranks disagree on its shape or its placements");
        }
        for (size_t i = 0; i < mesh.size(); ++i) {
            mesh[i] = std::max(mesh[i], checkedAdd(shard->share().coordinate[i], 1));
        }
    }
    std::map<Shape, CopiesOfPiece> byStart;
    for (const RankShard* shard : shards) {
        std::vector<Piece> own = shard->share().pieces;
        if (shard->share().local) {
            const auto piece = placeInMesh(*shard, mesh);
            if (!piece) {
                return refused("the ranks' shares do not add up to it");
            }
            own.push_back(*piece);
        }
        for (const auto& [start, tensor] : own) {
            if (tensor->count() > 0) {
                CopiesOfPiece& copies = byStart[start];
                copies.tensors.push_back(tensor);
                copies.coordinates.insert(shard->share().coordinate);
            }
        }
    }
    std::vector<Piece> pieces;
    pieces.reserve(byStart.size());
    for (const auto& [start, copies] : byStart) {
        pieces.push_back({start, copies.merged()});
    }
    return assembled(first.dtype(), first.shape(), std::move(pieces), fault);
}

} // namespace ckptscope
