// What stands in the way of a load, whatever the keys are called.

#include "core/remap/companions.h"
#include "core/remap/lora_keys.h"
#include "core/remap/pointing/pointing.h"
#include "core/remap/quantization.h"
#include "core/remap/sources.h"
#include "core/suggest/pairing/steps.h"
#include "core/suggest/pairing/unjoined_parts.h"
#include "core/tensor/codes.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::suggest {
namespace {

std::optional<double> alphaIn(const Node& node)
{
    if (node.name == "lora_alpha" && (node.is(Node::Kind::Int) || node.is(Node::Kind::Float))) {
        return std::strtod(node.text.c_str(), nullptr);
    }
    for (const Node& child : node.children) {
        if (const auto alpha = alphaIn(child); alpha > 0) {
            return alpha;
        }
    }
    return std::nullopt;
}

void explainLoraPairs(Pairing& pairing)
{
    std::vector<size_t> factors = pairing.freeItems();
    std::erase_if(factors, [&](size_t item) { return !loraFactorOf(pairing.items()[item].key); });
    if (factors.empty() || Companions(pairing.targets()).has(CompanionKind::Adapter)) {
        return;
    }
    if (factors.size() * 2 > pairing.items().size() &&
        std::ranges::none_of(pairing.items(), [](const Item& each) { return contains(each.key, ".base_layer."); }) &&
        isAdapter(pairing.plan().checkpoint->contents())) {
        pairing.add({Cause::LoraPairs,
                     Confidence::None,
                     "This is an adapter without its base; open the base as the checkpoint, and merge this into it",
                     {},
                     pairing.freeItems(),
                     pairing.freeTargets()});
        return;
    }
    const auto alpha = alphaIn(pairing.plan().checkpoint->contents().tree);
    const auto [position, source] =
        firstPlaceFor(pairing.plan().rules, pairing.plan().sourceKey(pairing.items()[factors[0]].sources.at(0)));
    const Rule merge{.action = MergeLoraRule{.settings = {alpha.value_or(0)}}, .source = source};
    pairing.add(
        {Cause::LoraPairs,
         Confidence::Question,
         alpha
             ? fmt::format("The model has no place for these LoRA pairs, so they must be merged; the checkpoint "
                           "mentions a lora_alpha of {}",
                           *alpha)
             : "The model has no place for these LoRA pairs, so they must be merged, with an alpha that only you know",
         {{{.label = "Merge them",
            .rules = {merge},
            .position = position + placeForMerge({pairing.plan().rules.begin() + static_cast<ptrdiff_t>(position),
                                                  pairing.plan().rules.end()}),
            .needsEditing = true}},
          {.fix = {"Drop them, and lose the fine-tuning"}, .dropped = factors}},
         factors});
}

Fix dequantizing(const Pairing& pairing, size_t item, std::string label)
{
    const Plan& plan = pairing.plan();
    const std::vector<size_t>& sources = pairing.items()[item].sources;
    const auto [position, source] = firstPlaceFor(plan.rules, sources.empty() ? "" : plan.sourceKey(sources[0]));
    return {.label = std::move(label), .rules = {{.action = DequantizeRule{}, .source = source}}, .position = position};
}

/// Codes have other names and shapes than their weights, so nothing else can be said until they are decoded.
bool explainCodes(Pairing& pairing)
{
    const std::vector<Item>& items = pairing.items();
    const Companions companions(items);
    std::optional<size_t> first;
    for (size_t item = items.size(); item-- > 0;) {
        const auto scale = companions.neededBy(item, CompanionKind::Quantization);
        if (scale && pairing.targetOf(*scale)) { // the model is quantized too
            return false;
        }
        first = (scale && !isFloat8(items[item].tensor->dtype())) || isEncoded(*items[item].tensor) ? item : first;
    }
    const auto dequantizes = [&pairing](size_t rule) {
        return std::holds_alternative<DequantizeRule>(pairing.plan().rules[rule].action);
    };
    if (!first || items[*first].sources.empty() || std::ranges::any_of(items[*first].rules, dequantizes) ||
        Companions(pairing.targets()).has(CompanionKind::Quantization) ||
        std::ranges::any_of(pairing.targets(), [](const NamedTensor& each) { return isEncoded(*each.tensor); })) {
        return false;
    }
    const Checkpoint& all = *pairing.plan().checkpoint;
    const AddedSource* source = all.sourceOf(items[*first].sources[0]);
    const Quantization quantization =
        quantizationOf(source ? *source->checkpoint : all.base()).value_or(Quantization());
    std::vector<size_t> targets;
    for (size_t target = 0; target < pairing.targets().size(); ++target) {
        if (isProblem(pairing.plan().targets[target].status)) {
            targets.push_back(target);
        }
    }
    Explanation explanation{Cause::Quantized,
                            Confidence::None,
                            "The checkpoint is quantized and the model is not, but its weights cannot be decoded: " +
                                quantization.obstacle,
                            {},
                            pairing.freeItems(),
                            targets};
    if (!quantization.schemes.empty()) {
        explanation.confidence = Confidence::Certain;
        explanation.why =
            fmt::format("The checkpoint is quantized with {}, and the model is not", quantization.schemesText());
        explanation.options = {{dequantizing(pairing, *first, "Dequantize")}};
    }
    pairing.add(std::move(explanation));
    return true;
}

void explainScales(Pairing& pairing)
{
    const std::vector<Item>& items = pairing.items();
    const Companions companions(items);
    std::vector<size_t> scales = pairing.freeItems();
    std::erase_if(scales, [&](size_t item) {
        const Companion* companion = companions.at(item);
        return !companion || companion->kind != CompanionKind::Quantization ||
               (companion->weight && !isFloat8(items[*companion->weight].tensor->dtype()));
    });
    if (std::ranges::any_of(scales, [&](size_t item) { return companions.at(item)->isNeeded(); }) &&
        std::ranges::none_of(pairing.targets(),
                             [](const NamedTensor& each) { return isFloat8(each.tensor->dtype()); })) {
        pairing.add({Cause::Float8Scales,
                     Confidence::Certain,
                     "The weights are float8, and are wrong without these scales, which the model has no place for",
                     {{dequantizing(pairing, scales[0], "Apply the scales")}},
                     scales});
    }
}

} // namespace

void explainObstacles(Pairing& pairing)
{
    if (explainCodes(pairing)) {
        return;
    }
    const Plan& plan = pairing.plan();
    const std::set<size_t> joinable = explainUnjoined(pairing);
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        const Target& target = plan.targets[index];
        if (target.status == Status::Conflict) {
            pairing.add(
                {Cause::Conflict,
                 Confidence::None,
                 "Several tensors land on one key; narrow the rule, drop one of them, or let one replace the other",
                 {},
                 {},
                 {index}});
        } else if (target.status == Status::Unreadable && !joinable.contains(index)) {
            pairing.add(
                {Cause::Unreadable, Confidence::None, "The values cannot be had: " + target.reason, {}, {}, {index}});
        } else if (target.status == Status::Missing && target.tensor) {
            pairing.add(keeping(Cause::NeverSaved, Confidence::None,
                                "The checkpoint has the name but not the values: " + target.reason, {index}));
        }
    }
    explainLoraPairs(pairing);
    explainScales(pairing);
    explainUnnamedAverages(pairing);
}

} // namespace ckptscope::suggest
