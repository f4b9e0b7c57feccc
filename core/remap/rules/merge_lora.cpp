// merge-lora. The merging itself is in lora/.

#include "core/remap/rules/kind.h"
#include "core/remap/rules/lora/merge.h"

#include <fmt/format.h>

namespace ckptscope::apply {
namespace {

std::string describeMergeLora(const MergeLoraRule& lora)
{
    return lora.adapter ? lora.adapter->path().string()
                        : fmt::format("{}alpha {}{}", lora.name.empty() ? "" : lora.name + ", ",
                                      lora.settings.alpha > 0 ? fmt::format("{}", lora.settings.alpha) : "to be given",
                                      lora.settings.rsLora ? ", rsLoRA" : "");
}

void checkMergeLora(const MergeLoraRule& lora)
{
    require(lora.adapter || lora.settings.alpha > 0,
            "it needs a positive alpha for the pairs in the checkpoint, or an adapter folder");
    require(!lora.adapter || (lora.settings == LoraSettings() && lora.name.empty()),
            "an adapter folder has its own settings, so give no others");
}

FieldSpec alphaPatternField()
{
    const auto get = [](const Rule::Action& action) {
        Json alphas;
        for (const auto& [pattern, alpha] : fieldsOf<LoraSettings>(action).alphaPattern) {
            alphas[pattern] = alpha;
        }
        return alphas;
    };
    const auto set = [](Rule::Action& action, const Json& alphas) {
        for (const auto& [pattern, alpha] : alphas.items()) {
            fieldsOf<LoraSettings>(action).alphaPattern.emplace_back(pattern, alpha.get<double>());
        }
    };
    return {"alpha_pattern", Type::NumbersByName, "Alpha by &module", R"({"q_proj": 32})", {}, {}, get, set};
}

FieldSpec adapterField()
{
    const auto get = [](const Rule::Action& action) {
        const auto& adapter = std::get<MergeLoraRule>(action).adapter;
        return adapter ? Json(adapter->path().string()) : Json();
    };
    const auto set = [](Rule::Action& action, const Json& path) {
        std::get<MergeLoraRule>(action).adapter.emplace(path.get<std::string>());
    };
    return {.name = "adapter", .type = Type::Folder, .label = "Or adapter &folder", .get = get, .set = set};
}

} // namespace

RuleKind mergeLoraKind()
{
    return {
        .name = "merge-lora",
        .summary = "fold LoRA pairs into their weights",
        .help =
            "Give an adapter folder and nothing else. For pairs inside the checkpoint, give the lora_alpha that they "
            "were trained with: no file holds it.",
        .blank = MergeLoraRule(),
        .fields = {field(&LoraSettings::alpha, {"alpha", Type::Real, "&Alpha"}), alphaPatternField(),
                   field(&LoraSettings::rsLora, {"rslora", Type::Flag, "rs&LoRA: divide by the root of the rank"}),
                   field(&LoraSettings::fanInFanOut,
                         {"fan_in_fan_out", Type::Flag, "&Weights are stored [in, out], as in GPT-2"}),
                   field(&MergeLoraRule::name,
                         {"name", Type::OptionalText, "Adap&ter name", "needed only if there are several"}),
                   adapterField()},
        .describe = describeMergeLora,
        .check = checkMergeLora,
        .run = mergeLora,
    };
}

} // namespace ckptscope::apply
