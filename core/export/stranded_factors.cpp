// Refusing to part a weight from its LoRA pair or its float8 scale.

#include "core/export/float8_scales.h"
#include "core/export/hazards.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cstring>
#include <unordered_set>

namespace ckptscope {
namespace {

/// The module that a LoRA factor belongs to, or nothing if the key is no such factor.
std::optional<std::string> loraOwner(const std::string& key)
{
    // As PEFT, loralib, torchtune, diffusers and kohya spell them.
    static const RE2 pattern(R"((?i)(?:(.*?)[._])?lora[._](?:embedding_)?(?:a|b|up|down|magnitude_vector)(?:\..*)?)");
    std::string owner;
    return RE2::FullMatch(key, pattern, &owner) ? std::optional(owner) : std::nullopt;
}

} // namespace

void refuseStrandedFactors(const Plan& plan)
{
    const Float8Scales scales(plan.checkpoint->weights());
    std::vector<std::string> loraKeys;
    std::vector<std::string> scaleKeys;
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        const std::string& key = plan.sourceKey(source);
        if (isExported(plan, source) || plan.sources[source].dropped || plan.sources[source].folded) {
            continue;
        }
        if (loraOwner(key)) {
            loraKeys.push_back(key);
        } else if (scales.isScale(key)) {
            scaleKeys.push_back(key);
        }
    }
    if (!loraKeys.empty()) {
        throw Error(ErrorKind::Refused, plan.checkpoint->path(),
                    fmt::format("{} would be left behind ({}), so the result would load but lack the fine-tuning",
                                counted(std::ssize(loraKeys), "LoRA tensor"), listSome(loraKeys, 2)),
                    "Merge them with --lora-alpha or a merge-lora rule, or use a model that has them; to export the "
                    "base weights, add a drop rule for them");
    }
    if (!scaleKeys.empty()) {
        throw Error(ErrorKind::Refused, plan.checkpoint->path(),
                    fmt::format("{} would be left behind ({}), so the result would load with unscaled weights",
                                counted(std::ssize(scaleKeys), "float8 scale"), listSome(scaleKeys, 2)),
                    "Apply them with --dequantize or a dequantize rule, or use a model that has them; if they are not "
                    "needed, add a drop rule for them");
    }
}

void refuseStrandedFactors(const Checkpoint& donor, const std::vector<OutputTensor>& tensors)
{
    const auto written = recipesOf(tensors);
    std::unordered_set<std::string> usedModules;
    for (const auto& [key, tensor] : donor.weights()) {
        if (const std::string_view scope = scopeWithDot(key);
            written.contains(tensor.get()) && !key.ends_with("bias")) {
            usedModules.emplace(scope.substr(
                0, scope.ends_with(".base_layer.") ? scope.size() - std::strlen("base_layer.") : scope.size()));
        }
    }
    // An adapter that is loaded over a filled base takes the place of the donor's own.
    std::unordered_set<std::string_view> outputKeys;
    for (const OutputTensor& output : tensors) {
        outputKeys.insert(output.key);
    }
    const Float8Scales scales(donor.weights());
    for (const auto& [key, tensor] : donor.weights()) {
        const auto owner = loraOwner(key);
        const bool isNeeded = owner ? usedModules.contains(*owner + ".") && !outputKeys.contains(key)
                                    : scales.isScale(key) && usedModules.contains(std::string(scopeWithDot(key)));
        if (isNeeded && !written.contains(tensor.get())) {
            throw Error(ErrorKind::Refused, donor.path(),
                        fmt::format("a weight would be filled from here without '{}', the {} that belongs to it", key,
                                    owner ? "LoRA factor" : "float8 scale"),
                        "Fill from a merged or dequantized checkpoint");
        }
    }
}

} // namespace ckptscope
