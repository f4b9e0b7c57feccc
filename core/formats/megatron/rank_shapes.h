#pragma once

#include "core/formats/ranks/state_dict.h"

namespace ckptscope::megatron {

/// What one rank's other weights show about how a weight was split. A run's `args` describe only its language model,
/// and a vision tower or a projector may be built otherwise.
struct Surroundings {
    /// Of a `linear_fc1`: whether it has gate rows as well as up rows. Unset if its `linear_fc2` does not tell.
    std::optional<bool> isGated{};
    /// Of a vector: whether it is as long as the input of some layer, which no rank splits.
    bool spansModel = false;
};

class RankShapes {
public:
    explicit RankShapes(const StateDict& state);

    Surroundings around(const std::string& key) const;

private:
    const StateDict& m_state;
    std::set<int64_t> m_widths;
};

/// As mergeTensorParallel, which has only `args` to go by.
Tensor mergeInSurroundings(const std::string& name, const std::vector<Tensor>& pieces, const pickle::Object& args,
                           const Surroundings& surroundings);

} // namespace ckptscope::megatron
