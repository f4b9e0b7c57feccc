#include "core/export/hazards.h"

#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>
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

std::string_view scopeOf(std::string_view key)
{
    return key.substr(0, key.rfind('.') + 1);
}

/// The scale tensors that lie beside float8 weights: weight_scale, weight_scale_inv, scale_weight, w.scale.
class Float8Scales {
public:
    explicit Float8Scales(const std::vector<NamedTensor>& weights)
    {
        std::unordered_set<std::string_view> float8Scopes;
        for (const auto& [key, tensor] : weights) {
            if (isFloat8(tensor->dtype()) && !isScaleName(key)) {
                float8Scopes.insert(scopeOf(key));
                float8Scopes.insert(key);
            }
        }
        for (const auto& [key, tensor] : weights) {
            const std::string_view scope = scopeOf(key);
            for (const std::string_view owner : {scope, scope.substr(0, scope.size() - 1)}) {
                if (isScaleName(key) && float8Scopes.contains(owner)) {
                    m_scales.insert(key);
                    m_owners.insert(owner);
                }
            }
        }
    }

    bool isScale(std::string_view key) const { return m_scales.contains(key); }
    bool isScaled(const NamedTensor& weight) const
    {
        return isFloat8(weight.tensor->dtype()) && !isScale(weight.key) &&
               (m_owners.contains(scopeOf(weight.key)) || m_owners.contains(weight.key));
    }

private:
    static bool isScaleName(std::string_view key) { return contains(key.substr(scopeOf(key).size()), "scale"); }

    std::unordered_set<std::string_view> m_scales;
    std::unordered_set<std::string_view> m_owners;
};

/// Keys that the model ties but that get different tensors. Loading keeps whichever comes last.
std::vector<std::string> untiedKeys(const Plan& plan)
{
    std::vector<std::string> pairs;
    std::unordered_map<const Recipe*, const Target*> first;
    for (const Target& target : plan.targets) {
        if (target.status == Status::Matched && target.expected) {
            const Target* twin = first.emplace(target.expected.get(), &target).first->second;
            if (twin->tensor != target.tensor) {
                pairs.push_back(twin->key + " and " + target.key);
            }
        }
    }
    return pairs;
}

std::unordered_set<const Recipe*> recipesOf(const std::vector<OutputTensor>& tensors)
{
    std::unordered_set<const Recipe*> recipes;
    for (const OutputTensor& output : tensors) {
        recipes.insert(output.tensor.get());
    }
    return recipes;
}

/// A scale belongs to one particular weight, so it cannot come from another file than that weight.
std::vector<std::string> foreignScales(const Plan& plan, const std::vector<std::string>& filled)
{
    std::vector<std::string> keys;
    if (plan.model) {
        const Float8Scales scales(plan.model->weights());
        std::unordered_set<std::string_view> loadedScopes;
        for (const Target& target : plan.targets) {
            if (target.status == Status::Matched && scales.isScaled({target.key, target.expected})) {
                loadedScopes.insert(scopeOf(target.key));
            }
        }
        std::ranges::copy_if(filled, std::back_inserter(keys), [&](const std::string& key) {
            return scales.isScale(key) && loadedScopes.contains(scopeOf(key));
        });
    }
    return keys;
}

/// transformers leaves a tied head out of its files, so a model in that form has no key for one that was trained apart.
std::vector<std::string> lostHeads(const Plan& plan, const std::vector<OutputTensor>& tensors)
{
    const auto written = recipesOf(tensors);
    std::vector<std::string> keys;
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        const auto& [key, tensor] = plan.checkpoint->weights()[source];
        if (plan.sources[source].status == Status::Unexpected && key.ends_with("lm_head.weight") &&
            !written.contains(tensor.get())) {
            keys.push_back(key);
        }
    }
    return keys;
}

std::vector<std::string> integersForFloats(const Plan& plan)
{
    std::vector<std::string> keys;
    for (const Target& target : plan.targets) {
        if (target.status == Status::Matched && target.expected && isFloat(target.expected->dtype()) &&
            target.key.ends_with("weight") && !isFloat(target.tensor->dtype())) {
            keys.push_back(target.key);
        }
    }
    return keys;
}

} // namespace

bool isExported(const Plan& plan, size_t source)
{
    return std::ranges::any_of(plan.sources[source].targets,
                               [&plan](size_t target) { return plan.targets[target].status == Status::Matched; });
}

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
        if (const std::string_view scope = scopeOf(key); written.contains(tensor.get()) && !key.ends_with("bias")) {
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
                                    : scales.isScale(key) && usedModules.contains(std::string(scopeOf(key)));
        if (isNeeded && !written.contains(tensor.get())) {
            throw Error(ErrorKind::Refused, donor.path(),
                        fmt::format("a weight would be filled from here without '{}', the {} that belongs to it", key,
                                    owner ? "LoRA factor" : "float8 scale"),
                        "Fill from a merged or dequantized checkpoint");
        }
    }
}

std::vector<std::string> valueWarnings(const Plan& plan, const ExportOptions& options, const Selection& selection)
{
    const std::vector<OutputTensor>& tensors = selection.tensors;
    std::vector<CheckpointPtr> origins = options.fill;
    origins.push_back(plan.checkpoint);
    std::unordered_set<const Recipe*> scaled;
    for (const CheckpointPtr& origin : origins) {
        const Float8Scales scales(origin->weights());
        for (const NamedTensor& weight : origin->weights()) {
            if (scales.isScaled(weight)) {
                scaled.insert(weight.tensor.get());
            }
        }
    }
    std::vector<std::string> rearranged;
    for (const Target& target : plan.targets) {
        const auto isScaled = [&](size_t source) {
            return scaled.contains(plan.checkpoint->weights()[source].tensor.get());
        };
        if (target.status == Status::Matched && isFloat8(target.tensor->dtype()) &&
            !scaled.contains(target.tensor.get()) && std::ranges::any_of(target.sources, isScaled)) {
            rearranged.push_back(target.key);
        }
    }
    std::vector<std::string> unscaled;
    std::vector<std::string> packed;
    for (const OutputTensor& output : tensors) {
        if (output.dtype != output.tensor->dtype() && scaled.contains(output.tensor.get())) {
            unscaled.push_back(output.key);
        } else if (output.dtype == DType::F4x2) {
            packed.push_back(output.key);
        }
    }

    std::vector<std::string> warnings;
    const auto warn = [&warnings](std::string_view what, const std::vector<std::string>& keys) {
        if (!keys.empty()) {
            warnings.push_back(fmt::format("{}: {}", what, listSome(keys, 3)));
        }
    };
    warn("These float8 weights have scale tensors, which a cast does not apply, so they are not the true weights",
         unscaled);
    warn("Rules rearrange these float8 weights without their scales applied; dequantize first, unless the scales get "
         "the same",
         rearranged);
    warn("These float8 scales are filled in, but their weights come from the checkpoint, which they do not fit",
         foreignScales(plan, selection.filled));
    warn("These weights are integers where the model has floats; if they are quantized, their scales are not applied",
         integersForFloats(plan));
    warn("This head is stored apart from the embedding and is left behind; a model that ties the two will use the "
         "embedding",
         lostHeads(plan, tensors));
    warn("Packed 4-bit floats are written as they are, since PyTorch has no cast for them", packed);
    warn("The model ties these keys, but they get separately stored tensors; if those differ, the later one wins",
         untiedKeys(plan));
    return warnings;
}

} // namespace ckptscope
