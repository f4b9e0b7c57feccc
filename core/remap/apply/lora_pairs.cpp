#include "core/remap/apply/lora_pairs.h"

#include "core/io/text.h"
#include "core/remap/lora_keys.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace ckptscope::apply::lora {

Pairs pairsIn(const std::vector<Item>& items, const std::string& adapter)
{
    Pairs pairs(naturalLess);
    for (const Item& item : items) {
        if (const std::string_view kind = otherAdapterKindOf(item.key); !kind.empty()) {
            unfit(fmt::format("'{}' belongs to {}, which cannot be merged here; use its own library", item.key, kind));
        }
        if (const auto factor = loraFactorOf(item.key); factor && factor->adapter == adapter) {
            Pair& pair = pairs[unwrapPeftKey(factor->module + ".weight").key];
            if (std::exchange(factor->isA ? pair.a : pair.b, &item) != nullptr) {
                unfit(fmt::format("two tensors are called '{}'", item.key));
            }
            pair.isEmbedding = factor->isEmbedding;
        }
    }
    for (const auto& [weight, pair] : pairs) {
        if (!pair.a || !pair.b) {
            unfit(fmt::format("'{}' lacks the other half of its pair", (pair.a ? pair.a : pair.b)->key));
        }
    }
    return pairs;
}

std::optional<bool> transposedByShape(const Pair& pair)
{
    const Shape& weight = pair.weight->tensor->shape();
    const Shape& b = pair.b->tensor->shape();
    if (pair.isEmbedding || weight.size() != 2 || b.empty()) {
        return pair.isEmbedding;
    }
    return weight[0] == weight[1] ? std::nullopt : std::optional(weight[0] != b[0]);
}

bool squaresAreTransposed(const Pairs& pairs, const LoraSettings& settings, const ItemsByKey& items)
{
    std::set<bool> seen;
    bool hasSquares = false;
    for (const auto& [weight, pair] : pairs) {
        const auto transposed = transposedByShape(pair);
        hasSquares = hasSquares || !transposed;
        const bool isInLayer =
            std::ranges::any_of(split(weight, '.'), [](auto part) { return parseNatural(part).has_value(); });
        if (transposed && isInLayer && !pair.isEmbedding && pair.weight->tensor->shape().size() == 2) {
            seen.insert(*transposed);
        }
    }
    // Failing that, the other matrices of the same layers: a bias is as long as the output.
    const bool asksBiases = hasSquares && seen.empty() && !settings.fanInFanOut;
    for (const auto& [weight, pair] : pairs) {
        const std::string layer = std::string(parentPath(parentPath(pair.weight->key))) + ".";
        for (auto other = items.lower_bound(layer);
             asksBiases && other != items.end() && other->first.starts_with(layer); ++other) {
            const Shape& shape = other->second->tensor->shape();
            const auto bias = items.find(joinPath(parentPath(other->first), "bias"));
            if (other->first.ends_with(".weight") && shape.size() == 2 && shape[0] != shape[1] && bias != items.end()) {
                seen.insert(bias->second->tensor->count() == shape[1]);
            }
        }
    }
    if (hasSquares && seen.size() > 1) {
        unfit("some weights are stored [in, out] and others [out, in], so nothing tells which the square ones are");
    }
    return seen.empty() ? settings.fanInFanOut : *seen.begin();
}

std::string modulePattern(const std::string& pattern)
{
    return R"((.*\.)?()" + pattern + ")";
}

double scaleOf(const std::string& module, const Pair& pair, const LoraSettings& settings)
{
    double alpha = settings.alpha;
    for (const auto& [pattern, own] : settings.alphaPattern) {
        const RE2 regex(modulePattern(pattern), RE2::Quiet);
        if (!regex.ok()) {
            unfit(fmt::format("the alpha pattern '{}' is not one that RE2 reads", pattern));
        }
        if (RE2::FullMatch(module, regex)) {
            alpha = own;
            break;
        }
    }
    const auto rank = static_cast<double>(pair.a->tensor->shape().empty() ? 1 : pair.a->tensor->shape()[0]);
    return pair.alpha.value_or(alpha) / (settings.rsLora ? std::sqrt(rank) : rank);
}

} // namespace ckptscope::apply::lora
