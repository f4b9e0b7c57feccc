#include "core/remap/quantization.h"

#include "core/remap/companions.h"
#include "core/remap/rule_runner.h"
#include "core/tensor/codes.h"
#include "core/text/wording.h"

#include <algorithm>
#include <unordered_set>

namespace ckptscope {
namespace {

/// Quick, so that listing an ordinary checkpoint does not pay for the rule.
bool mayBeQuantized(const NamedTensor& weight)
{
    return isEncoded(*weight.tensor) || mayHoldCodes(weight.tensor.get()) || weight.key.ends_with(".absmax");
}

/// Its codes have the shapes of their weights, so the largest checkpoints need not go through the rule.
std::optional<Quantization> float8Of(const Checkpoint& checkpoint)
{
    const Companions companions(checkpoint.weights());
    Quantization found{.schemes = {"float8"}, .parameters = checkpoint.parameters()};
    for (const auto& [index, companion] : companions.all()) {
        if (companion.kind == CompanionKind::Quantization && companion.role != CompanionRole::Doubtful) {
            found.weights += companion.role == CompanionRole::Scale ? 1 : 0;
            found.parameters -= checkpoint.weights()[index].tensor->count();
        }
    }
    return found.weights > 0 ? std::optional(found) : std::nullopt;
}

} // namespace

std::string Quantization::schemesText() const
{
    std::vector<std::string> names = schemes;
    if (undecoded > 0) {
        names.emplace_back("a scheme that cannot be decoded");
    }
    return listSome(names);
}

bool needsDequantizingToMerge(const Checkpoint& checkpoint, const Rules& rules)
{
    const auto dequantizes = [](const Rule& rule) {
        return std::holds_alternative<DequantizeRule>(rule.action) && rule.source.empty();
    };
    const auto quantization = std::ranges::any_of(rules, dequantizes) ? std::nullopt : quantizationOf(checkpoint);
    return quantization && quantization->schemesText().starts_with("bitsandbytes");
}

std::optional<Quantization> quantizationOf(const Checkpoint& checkpoint)
{
    if (std::ranges::none_of(checkpoint.weights(), mayBeQuantized)) {
        return std::nullopt;
    }
    if (std::ranges::all_of(checkpoint.weights(), [](const NamedTensor& each) {
            return isFloat8(each.tensor->dtype()) || !mayBeQuantized(each);
        })) {
        return float8Of(checkpoint);
    }
    const RuleResults results = runRules({{DequantizeRule{}}}, checkpoint.weights(), nullptr, {&checkpoint});
    Quantization found{.obstacle = results.outcomes[0].problem};
    std::unordered_set<const Recipe*> counted;
    for (const Item& item : results.items) {
        found.parameters += counted.insert(item.tensor.get()).second ? item.tensor->count() : 0;
        found.weights += item.rules.empty() ? 0 : 1;
        if (!item.rules.empty() && !item.stage->operation) {
            ++found.undecoded;
        } else if (!item.rules.empty() && std::ranges::count(found.schemes, schemeOf(*item.stage->operation)) == 0) {
            found.schemes.emplace_back(schemeOf(*item.stage->operation));
        }
    }
    return found.weights > 0 ? std::optional(found) : std::nullopt;
}

} // namespace ckptscope
