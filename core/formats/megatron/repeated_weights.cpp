#include "core/formats/megatron/repeated_weights.h"

#include "core/formats/ranks/replicas.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::megatron {

void RepeatedWeights::add(const std::string& name, const Tensor& weight)
{
    if (!m_firsts.find(name)) {
        m_firsts.set(name, weight);
    }
    m_copies[name].push_back(weight);
}

StateDict RepeatedWeights::settled(bool mayBeTied, Contents& contents) const
{
    const std::vector<NamedTensor> firsts = m_firsts.weights();
    const auto embedding = std::ranges::find_if(
        firsts, [](const NamedTensor& each) { return each.key.ends_with("word_embeddings.weight"); });
    StateDict state;
    for (const auto& [name, first] : firsts) {
        const Tensor weight =
            isKeptPerRank(name) ? first
                                : oneOfReplicas(m_copies.at(name), Likeness::Drifting,
                                                "several stages or expert ranks hold different values under this name");
        const bool isHead = name == "output_layer.weight" || name.ends_with("word_embeddings_for_head.weight");
        if (mayBeTied && isHead && embedding != firsts.end()) {
            if (weight->presence() != Presence::Stored || embedding->tensor->presence() != Presence::Stored ||
                looksAlike(*embedding->tensor, *weight, Likeness::Drifting)) {
                continue;
            }
            contents.addDoubt(
                fmt::format("The args do not untie '{}' from '{}', but their values differ, so both are kept", name,
                            embedding->key));
        }
        state.set(name, weight);
    }
    return state;
}

} // namespace ckptscope::megatron
