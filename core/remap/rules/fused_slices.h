#pragma once

#include "core/remap/rule_runner.h"

#include <unordered_map>

namespace ckptscope::apply {

/// Tells which tensors that the ranks have sliced seem to fuse several parts.
class FusedSlices {
public:
    /// The model's weights, which may be null, must outlive it.
    explicit FusedSlices(const std::vector<NamedTensor>* model);

    /// 3 as for q, k and v, 2 as for gate and up, and 1 for a tensor that is one part or is not split. It goes by the
    /// name, and else by the shapes. Unset if neither tells.
    std::optional<int> partsOf(const Item& item) const;

private:
    std::optional<int> partsByShape(const NamedTensor& matrix, size_t dim) const;

    std::unordered_map<std::string_view, const NamedTensor*> m_byKey;
    /// By the scope that holds their modules, such as an MLP.
    std::unordered_multimap<std::string_view, const NamedTensor*> m_matrices;
};

} // namespace ckptscope::apply
