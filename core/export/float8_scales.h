#pragma once

#include "core/tensor/checkpoint.h"

#include <unordered_set>

namespace ckptscope {

/// The scale tensors that lie beside float8 weights: weight_scale, weight_scale_inv, scale_weight, w.scale.
/// It views the keys, which must outlive it.
class Float8Scales {
public:
    explicit Float8Scales(const std::vector<NamedTensor>& weights);

    bool isScale(std::string_view key) const { return m_scales.contains(key); }
    bool isScaled(const NamedTensor& weight) const;

private:
    std::unordered_set<std::string_view> m_scales;
    std::unordered_set<std::string_view> m_owners;
};

} // namespace ckptscope
