#pragma once

#include "core/formats/deepspeed/zero.h"

/// The arithmetic of ZeRO's partitions. Each function throws if the sizes do not add up.
namespace ckptscope::deepspeed {

/// What one rank's optimizer file says.
struct RankShare {
    struct Fragment {
        std::string name;
        int64_t start = 0;
        int64_t count = 0;
    };

    /// 0 for BF16_Optimizer, which records none.
    int64_t stage = 0;
    /// One for all groups, or one for each.
    std::vector<int64_t> partitionCounts{};
    /// Only before DeepSpeed 0.6.
    ParameterGroups shapes{};
    /// Flat fp32.
    std::vector<Tensor> groups{};
    std::vector<std::vector<Fragment>> fragments{};
    /// The optimizer's own step count, if it keeps one. Read only for stage 3.
    std::optional<double> step{};
    /// By group, the elements that follow each parameter. Empty before DeepSpeed had `parameter_alignment`.
    std::vector<Shape> paddings{};
};

/// Stages 1 and 2 lay a group's parameters end to end, and cut that into one part for each rank.
/// `dataFirst` is DeepSpeed's use_data_before_expert_parallelism.
std::vector<NamedTensor> joinStage2(const ParameterGroups& groups, const std::vector<RankShare>& shares,
                                    bool dataFirst);
/// Stage 3 cuts each parameter on its own, padded to a multiple of the ranks.
std::vector<NamedTensor> joinStage3(const ParameterGroups& groups, const std::vector<RankShare>& shares);
/// Flat masters by `param_slice_mappings`. Only for where there are no shapes: round_robin_gradients makes them wrong.
std::vector<NamedTensor> joinByFragments(const std::vector<RankShare>& shares);

/// Flat parts end to end, without the padding that follows.
Tensor joinPadded(const std::vector<Tensor>& parts, const Shape& shape);

} // namespace ckptscope::deepspeed
