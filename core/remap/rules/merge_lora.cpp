// merge-lora. The merging itself is in lora/.

#include "core/io/error.h"
#include "core/remap/rules/kind.h"
#include "core/remap/rules/lora/merger.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace ckptscope::apply {
namespace {

/// Whatever it cannot merge blocks the export, since the base weights alone would load.
void mergeLora(const MergeLoraRule& rule, WorkingSet& working)
{
    try {
        rule.adapter ? lora::mergeAdapter(rule, working) : lora::mergeOwnPairs(rule, working);
    } catch (const Error& error) {
        working.block(error.brief());
    }
}

std::string describeMergeLora(const MergeLoraRule& lora)
{
    std::vector<std::string> words{lora.adapter ? lora.adapter->path().string() : "", lora.name,
                                   lora.settings.alpha > 0 ? fmt::format("alpha {}", lora.settings.alpha)
                                   : lora.adapter          ? ""
                                                           : "alpha to be given",
                                   lora.settings.rsLora ? "rsLoRA" : "",
                                   lora.strength == 1 ? "" : fmt::format("strength {}", lora.strength)};
    std::erase(words, "");
    return fmt::format("{}", fmt::join(words, ", "));
}

void checkMergeLora(const MergeLoraRule& lora)
{
    require(lora.adapter || lora.settings.alpha > 0,
            "it needs a positive alpha for the pairs in the checkpoint, or an adapter");
    require(lora.settings.alpha >= 0 && std::isfinite(lora.settings.alpha), "an alpha is a positive number");
    require(std::isfinite(lora.strength), "the strength must be finite");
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
    return {.name = "adapter", .type = Type::Folder, .label = "Or adapter &file", .get = get, .set = set};
}

} // namespace

RuleKind mergeLoraKind()
{
    return {
        .name = "merge-lora",
        .summary = "fold an adapter into its weights",
        .help = "Give an adapter’s file or folder: LoRA, DoRA, LoHa, LoKr or IA3. For pairs inside the checkpoint, or "
                "in a file that does not record it, give the lora_alpha that they were trained with.",
        .blank = MergeLoraRule(),
        .fields = {field(&LoraSettings::alpha, {"alpha", Type::Real, "&Alpha"}), alphaPatternField(),
                   field(&LoraSettings::rsLora, {"rslora", Type::Flag, "rs&LoRA: divide by the root of the rank"}),
                   field(&LoraSettings::fanInFanOut,
                         {"fan_in_fan_out", Type::Flag, "&Weights are stored [in, out], as in GPT-2"}),
                   field(&MergeLoraRule::name,
                         {"name", Type::OptionalText, "Adap&ter name", "needed only if there are several"}),
                   adapterField(), field(&MergeLoraRule::strength, {"strength", Type::Real, "&Strength", "1"})},
        .describe = describeMergeLora,
        .check = checkMergeLora,
        .run = mergeLora,
    };
}

} // namespace ckptscope::apply
