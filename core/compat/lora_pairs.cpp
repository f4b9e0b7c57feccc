// The released functions on plain pairs.

#include "core/remap/companions.h"
#include "core/remap/lora_keys.h"
#include "core/remap/rules/lora/lora_orientation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace ckptscope::apply::lora {

Pairs pairsIn(const std::vector<Item>& items, const std::string& adapter)
{
    Pairs pairs(naturalLess);
    const Companions companions(items);
    for (const auto& [index, companion] : companions.all()) {
        const Item& item = items[index];
        if (companion.kind == CompanionKind::Adapter && companion.role == CompanionRole::Other) {
            unfit(fmt::format("'{}' ({}) is no part of a plain LoRA pair; merge it with the library that trained it",
                              item.key, companion.scheme));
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

bool squaresAreTransposed(const Pairs& pairs, const LoraSettings& settings, const ItemsByKey& items)
{
    std::map<std::string, bool> shown;
    for (const auto& [weight, pair] : pairs) {
        if (const auto transposed = transposedByShape(pair);
            transposed && !pair.isEmbedding && pair.weight->tensor->shape().size() == 2) {
            shown[pair.weight->key] = *transposed;
        }
    }
    const Orientations orientations(shown, items, settings.fanInFanOut, {});
    return std::ranges::any_of(pairs, [&orientations](const auto& each) {
        return !transposedByShape(each.second) && orientations.isTransposed(*each.second.weight);
    });
}

double scaleOf(const std::string& module, const Pair& pair, const LoraSettings& settings)
{
    const auto rank = static_cast<double>(pair.a->tensor->shape().empty() ? 1 : pair.a->tensor->shape()[0]);
    return pair.alpha.value_or(alphaFor(module, settings)) / (settings.rsLora ? std::sqrt(rank) : rank);
}

} // namespace ckptscope::apply::lora
