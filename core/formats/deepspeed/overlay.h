#pragma once

#include "core/formats/ranks/state_dict.h"

#include <set>

namespace ckptscope::deepspeed {

/// What the other files of a tag add to rank 0's state dict.
class Overlay {
public:
    std::vector<NamedTensor> masters;
    std::vector<NamedTensor> frozen;
    /// Each with its owner.
    std::vector<std::pair<std::string, std::string>> aliases;
    std::set<std::string> buffers;
    bool isStage3 = false;
    /// False where rank 0's tensors are not the model's.
    bool hasCopies = true;

    /// Marks the placeholders that nothing fills as not saved.
    void applyTo(StateDict& state, std::vector<std::string>& warnings) const;

private:
    using Restored = std::unordered_map<std::string, Tensor>;

    Tensor withCopy(const Tensor& master, const Tensor& copy) const;
    void restoreTies(const StateDict& saved, const Restored& restored, StateDict& state,
                     std::vector<std::string>& warnings) const;
};

} // namespace ckptscope::deepspeed
