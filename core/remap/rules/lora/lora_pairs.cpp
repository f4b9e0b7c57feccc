#include "core/remap/rules/lora/lora_pairs.h"

#include "core/remap/companions.h"
#include "core/remap/lora_keys.h"
#include "core/remap/rules/lora/lora_orientation.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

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
    const Orientations orientations(pairs, items, settings.fanInFanOut, {});
    return std::ranges::any_of(pairs, [&orientations](const auto& each) {
        return !transposedByShape(each.second) && orientations.isTransposed(each.second);
    });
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
