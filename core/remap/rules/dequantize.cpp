// dequantize. The schemes are in dequantize/.

#include "core/io/error.h"
#include "core/remap/rules/dequantize/scheme.h"
#include "core/remap/rules/kind.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ckptscope::apply {
namespace {

/// Returns false if no scheme claims the weight.
bool decodeByScheme(QuantizedWeight weight, Item& item, std::unordered_set<const Item*>& used)
{
    for (const auto decode :
         {decodeBitsAndBytes, decodeCompressedTensors, decodeGptqOrAwq, decodeMxfp4, decodeTorchAo}) {
        if (std::optional<Item> decoded = decode(weight)) {
            item = std::move(*decoded);
            used.insert(weight.taken().begin(), weight.taken().end());
            return true;
        }
    }
    return false;
}

/// A scheme may do more to a weight than its tensors show, such as rotate it.
void checkScheme(const QuantizationSettings& settings, WorkingSet& working)
{
    if (const Node* transforms = settings.config->child("transform_config");
        transforms && !transforms->children.empty()) {
        working.block("config.json has a transform_config, so the weights are rotated as well as scaled");
    }
    constexpr std::array understood{
        "", "fp8", "fbgemm_fp8", "compressed-tensors", "modelopt", "bitsandbytes", "gptq", "awq", "mxfp4", "torchao"};
    if (std::ranges::count(understood, settings.method()) == 0) {
        working.report(
            fmt::format("config.json names the method '{}', which may do more than scale", settings.method()));
    }
    // AWQ divides some activations by these, and has multiplied the next weight to make up for it.
    for (const Item& item :
         settings.method() == "awq" || settings.packing == Packing::Awq ? working.items() : std::span<Item>()) {
        if (lastSegment(item.key) == "scales" && item.tensor->shape().size() == 1) {
            working.block(fmt::format("'{}' scales an activation, which a plain model does not do", item.key));
        }
    }
}

/// Reports the scales that are not applied, and returns the companions that can go.
std::unordered_set<const Item*> helpersAmong(const Companions& companions, WorkingSet& working)
{
    const std::vector<Item>& items = working.items();
    std::unordered_set<const Item*> helpers;
    for (const auto& [index, companion] : companions.all()) {
        if (companion.role == CompanionRole::Doubtful) {
            const Item& weight = items[*companion.weight];
            working.report(fmt::format("'{}' is {} and not float8, so '{}' is not applied", weight.key,
                                       shortName(weight.tensor->dtype()), items[index].key));
        } else if (companion.kind == CompanionKind::Quantization && companion.role == CompanionRole::Helper) {
            helpers.insert(&items[index]);
        }
    }
    return helpers;
}

void runDequantize(const DequantizeRule& rule, WorkingSet& working)
{
    std::vector<Item>& items = working.items();
    const Companions companions(items);
    const QuantizationSettings settings = quantizationSettings(working, rule.packing);
    std::unordered_set<const Item*> used;
    std::vector<size_t> float8;
    const Item* unscaled = nullptr;
    for (size_t index = 0; index < items.size(); ++index) {
        Item& item = items[index];
        const auto companion = companions.neededBy(index, CompanionKind::Quantization);
        try {
            if (!companion && !isEncoded(*item.tensor)) {
                unscaled = isFloat8(item.tensor->dtype()) && item.tensor->shape().size() >= 2 && !companions.at(index)
                               ? &item
                               : unscaled;
            } else if (decodeByScheme({index, working, companions, settings}, item, used)) {
                continue;
            } else if (isFloat8(item.tensor->dtype())) {
                float8.push_back(index);
            } else {
                unfit(fmt::format("it is {} with '{}' beside it, and neither those names nor a config.json show a "
                                  "scheme that ckptscope decodes",
                                  shortName(item.tensor->dtype()), items[*companion].key));
            }
        } catch (const Error& error) {
            working.makeUnreadable(item, error.cause());
        }
    }
    applyFloat8Scales(float8, rule.block, companions, settings, working, used);
    const auto helpers = helpersAmong(companions, working);
    if (working.outcome().hits == 0) {
        working.report("there is no quantized weight with a scale beside it");
        return;
    }
    checkScheme(settings, working);
    if (unscaled) {
        working.report(fmt::format("'{}' is float8 too, but has no scale beside it", unscaled->key));
    }
    std::ranges::for_each(used, [&working](const Item* item) { working.noteFolded(*item); });
    working.consume(used, helpers);
}

std::string describeDequantize(const DequantizeRule& rule)
{
    return "quantized weights" + (rule.block.empty() ? "" : ", blocks of " + shapeText(rule.block));
}

void checkDequantize(const DequantizeRule& rule)
{
    require(rule.block.empty() || (rule.block.size() == 2 && allPositive(rule.block)),
            "a block is two positive numbers, its rows and its columns");
}

FieldSpec packingField()
{
    return field(&DequantizeRule::packing,
                 {.name = "packing",
                  .type = Type::OptionalChoice,
                  .label = "&Packing",
                  .choices = {{"", "As the config says", static_cast<int>(Packing::AsConfigSays)},
                              {"gptq", "GPTQ", static_cast<int>(Packing::Gptq)},
                              {"gptq_v2", "GPTQ v2", static_cast<int>(Packing::GptqV2)},
                              {"awq", "AWQ", static_cast<int>(Packing::Awq)}}});
}

} // namespace

RuleKind dequantizeKind()
{
    return {
        .name = "dequantize",
        .summary = "turn quantized weights back into floats",
        .help = "Decodes float8, bitsandbytes, compressed-tensors, GPTQ, AWQ, MXFP4 and torchao. The block is for "
                "float8, and the packing for GPTQ and AWQ; with a config.json, neither is needed.",
        .blank = DequantizeRule(),
        .fields = {field(&DequantizeRule::block,
                         {"block", Type::Wholes, "&Block", "from the config or the shapes, such as 128, 128"}),
                   packingField()},
        .describe = describeDequantize,
        .check = checkDequantize,
        .run = runDequantize,
    };
}

} // namespace ckptscope::apply
