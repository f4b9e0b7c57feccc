#pragma once

#include "core/formats/torch/torch_tensors.h"
#include "core/tensor/pieces.h"

namespace ckptscope {

/// One rank's share of a DTensor or a ShardedTensor. It has the whole tensor's shape and is unreadable until it is
/// merged with the other ranks'.
class RankShard : public Recipe {
public:
    struct Placement {
        /// The tensor dimension that this mesh dimension splits; unset if it replicates.
        std::optional<int64_t> dim{};
        /// Above 1 where FSDP2 splits what tensor parallelism has split before.
        int64_t splitFactor = 1;
    };

    /// A ShardedTensor records where its pieces lie. A DTensor records how, and its place in the mesh.
    struct Share {
        std::vector<Piece> pieces{};
        Tensor local{};
        std::vector<Placement> placements{};
        Shape coordinate{};
    };

    RankShard(DType dtype, Shape shape, Share share);

    const Share& share() const { return m_share; }
    void readBox(const Box& box, std::byte* out) const override;

private:
    Share m_share;
};

/// From the pickled state of a tensor subclass. Null if it is neither kind; throws if its placements cannot be merged.
Tensor parseRankShard(TorchTensors& tensors, std::string_view className, const Recipe& whole,
                      const pickle::Object& state);

/// `fault` names the ranks that are known to be lost.
Tensor mergeRankShards(const std::vector<const RankShard*>& shards, const std::string& fault);

} // namespace ckptscope
