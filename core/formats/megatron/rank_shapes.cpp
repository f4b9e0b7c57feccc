#include "core/formats/megatron/rank_shapes.h"

#include <re2/re2.h>

namespace ckptscope::megatron {

RankShapes::RankShapes(const StateDict& state) : m_state(state)
{
    static const RE2 takesWholeInput(
        R"((^|\.)(word_embeddings|output_layer|linear_qkv|linear_fc1|query_key_value|dense_h_to_4h)\.weight$)");
    for (const auto& [key, tensor] : state.weights()) {
        if (tensor->shape().size() == 2 && RE2::PartialMatch(key, takesWholeInput)) {
            m_widths.insert(tensor->shape()[1]);
        }
    }
}

Surroundings RankShapes::around(const std::string& key) const
{
    static const RE2 firstLinear(R"((.*)(linear_fc1|dense_h_to_4h)\.(?:weight|bias)(\d*))");
    const Tensor weight = m_state.find(key);
    if (!weight || weight->shape().empty()) {
        return {};
    }
    const int64_t rows = weight->shape()[0];
    Surroundings surroundings{.spansModel = weight->shape().size() == 1 && m_widths.contains(rows)};
    std::string scope;
    std::string module;
    std::string expert;
    if (RE2::FullMatch(key, firstLinear, &scope, &module, &expert)) {
        const Tensor second =
            m_state.find(scope + (module == "linear_fc1" ? "linear_fc2.weight" : "dense_4h_to_h.weight") + expert);
        const int64_t columns = second && second->shape().size() == 2 ? second->shape()[1] : -1;
        if (rows == columns || rows == 2 * columns) {
            surroundings.isGated = rows != columns;
        }
    }
    return surroundings;
}

} // namespace ckptscope::megatron
