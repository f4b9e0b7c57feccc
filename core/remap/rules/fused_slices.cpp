#include "core/remap/rules/fused_slices.h"

#include "core/tensor/unjoined.h"

#include <re2/re2.h>

#include <algorithm>

namespace ckptscope::apply {
namespace {

int partsByName(std::string_view key)
{
    static const RE2 three(R"((?i)(qkv\w*|query_key_value|c_attn|w_pack|in_proj)([._](weight|bias))?$)");
    static const RE2 two(
        R"((?i)(gate_up\w*|dense_h_to_4h|linear_fc1|up_gate\w*|[._]w?kv(_proj)?|key_value|[._]w1_?[23]|\.ff\.net\.0\.proj)([._](weight|bias))?$)");
    const re2::StringPiece text(key.data(), key.size());
    return RE2::PartialMatch(text, three) ? 3 : RE2::PartialMatch(text, two) ? 2 : 1;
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

int FusedSlices::partsOf(const Item& item) const
{
    const auto slices = UnjoinedTensor::partsOf(*item.tensor, UnjoinedTensor::Kind::Slices);
    const auto own = m_byKey.find(item.key);
    const auto matrix = lastSegment(item.key) == "bias" ? m_byKey.find(joinPath(parentPath(item.key), "weight")) : own;
    if (const int named = partsByName(item.key); named > 1 || slices.empty() || own == m_byKey.end() ||
                                                 matrix == m_byKey.end() ||
                                                 matrix->second->tensor->shape().size() != 2) {
        return named;
    }
    const Shape& whole = own->second->tensor->shape();
    const auto split = std::ranges::mismatch(whole, slices[0]->shape()).in1;
    if (split == whole.end()) {
        return 1;
    }
    const Shape& shape = matrix->second->tensor->shape();
    return partsByShape(*matrix->second, own == matrix ? split - whole.begin() : *split == shape[0] ? 0 : 1);
}

/// What one matrix splits, another in its block takes in, and brings back to the model's width. If no such matrix takes
/// as many values as this one gives, but one takes a fraction of them, this one gives several things.
int FusedSlices::partsByShape(const NamedTensor& matrix, size_t dim) const
{
    constexpr int64_t mostParts = 4;
    const Shape& shape = matrix.tensor->shape();
    int parts = 1;
    for (auto [each, end] = m_matrices.equal_range(blockOf(matrix.key)); each != end; ++each) {
        const Shape& other = each->second->tensor->shape();
        if (each->second == &matrix || other[dim] != shape[1 - dim]) {
            continue;
        }
        const int64_t taken = other[1 - dim];
        if (taken == shape[dim]) {
            return 1;
        }
        if (taken < shape[dim] && shape[dim] <= mostParts * taken) {
            parts = parts == 2 || shape[dim] == 2 * taken ? 2 : 3;
        }
    }
    return parts;
}

} // namespace ckptscope::apply
