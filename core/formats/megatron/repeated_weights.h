#pragma once

#include "core/formats/ranks/state_dict.h"

namespace ckptscope::megatron {

/// The weights of all stages and expert ranks, some of which repeat what another holds.
class RepeatedWeights {
public:
    void add(const std::string& name, const Tensor& weight);

    /// Each weight once, or unreadable where its repeats differ. With `mayBeTied`, a head that only repeats the
    /// embedding is left out.
    StateDict settled(bool mayBeTied, Contents& contents) const;

private:
    /// The first under each name.
    StateDict m_firsts;
    std::unordered_map<std::string, std::vector<Tensor>> m_copies;
};

} // namespace ckptscope::megatron
