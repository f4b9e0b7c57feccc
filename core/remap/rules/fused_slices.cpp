#include "core/remap/rules/fused_slices.h"

#include "core/tensor/unjoined.h"

#include <re2/re2.h>

#include <algorithm>

namespace ckptscope::apply {
namespace {

std::optional<int> partsByName(std::string_view key)
{
    static const RE2 three(R"((?i)(qkv\w*|query_key_value|c_attn|w_pack|in_proj)([._](weight|bias))?$)");
    static const RE2 two(
        R"((?i)(gate_up\w*|dense_h_to_4h|linear_fc1|up_gate\w*|[._]w?kv(_proj)?|key_value|[._]w1_?[23]|\.ff\.net\.0\.proj)([._](weight|bias))?$)");
    static const RE2 one(
        R"((?i)(^|\.)((to_|w_?)?([qkvo]|query|key|value|out|output|down)(_[ab])?(_proj|_lin|_layer|\.\d+)?|dense|c_proj|\w*(embed|norm)\w*|wte|wpe|shared|(lm_)?head)([._](weight|bias))?$)");
    for (const auto& [pattern, parts] : {std::pair(&three, 3), std::pair(&two, 2), std::pair(&one, 1)}) {
        if (RE2::PartialMatch({key.data(), key.size()}, *pattern)) {
            return parts;
        }
    }
    return std::nullopt;
}

std::string_view blockOf(std::string_view key)
{
    return parentPath(lastSegment(key) == "weight" ? parentPath(key) : key);
}

} // namespace

FusedSlices::FusedSlices(const std::vector<NamedTensor>* model)
{
    for (const NamedTensor& weight : model ? std::span(*model) : std::span<const NamedTensor>()) {
        m_byKey.emplace(weight.key, &weight);
        if (weight.tensor->shape().size() == 2) {
            m_matrices.emplace(blockOf(weight.key), &weight);
        }
    }
}

std::optional<int> FusedSlices::partsOf(const Item& item) const
{
    const auto slices = UnjoinedTensor::partsOf(*item.tensor, UnjoinedTensor::Kind::Slices);
    const auto own = m_byKey.find(item.key);
    if (const auto named = partsByName(item.key); named || slices.empty() || own == m_byKey.end()) {
        return named;
    }
    const Shape& whole = own->second->tensor->shape();
    const auto split = std::ranges::mismatch(whole, slices[0]->shape()).in1;
    if (split == whole.end()) {
        return 1;
    }
    if (whole.size() == 2) {
        return partsByShape(*own->second, split - whole.begin());
    }
    constexpr std::string_view bias = "bias";
    const auto matrix = item.key.ends_with(bias) && whole.size() == 1
                            ? m_byKey.find(item.key.substr(0, item.key.size() - bias.size()) + "weight")
                            : m_byKey.end();
    if (matrix == m_byKey.end() || matrix->second->tensor->shape().size() != 2) {
        return std::nullopt;
    }
    return partsByShape(*matrix->second, *split == matrix->second->tensor->shape()[0] ? 0 : 1);
}

/// What one matrix splits, another in its block takes in, and brings back to the model's width. If that one takes only
/// a fraction of the values that this one gives, this one gives several things.
std::optional<int> FusedSlices::partsByShape(const NamedTensor& matrix, size_t dim) const
{
    constexpr int64_t mostParts = 4;
    const Shape& shape = matrix.tensor->shape();
    std::set<int> readings;
    bool takesFromFused = false;
    for (auto [each, end] = m_matrices.equal_range(blockOf(matrix.key)); each != end; ++each) {
        const Shape& other = each->second->tensor->shape();
        if (each->second == &matrix || other[dim] != shape[1 - dim]) {
            continue;
        }
        const int64_t taken = other[1 - dim];
        if (taken <= shape[dim] && shape[dim] <= mostParts * taken) {
            readings.insert(taken == shape[dim] ? 1 : shape[dim] == 2 * taken ? 2 : 3);
        }
        takesFromFused = takesFromFused || (dim == 1 && shape[dim] < taken && taken <= mostParts * shape[dim]);
    }
    if (readings.empty()) {
        return takesFromFused ? std::optional(1) : std::nullopt;
    }
    return readings.size() > 1 && readings.contains(1) ? std::nullopt : std::optional(*readings.begin());
}

} // namespace ckptscope::apply
