#include "core/export/hazards.h"

#include "core/export/float8_scales.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace ckptscope {
namespace {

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

/// A scale belongs to one particular weight, so it cannot come from another file than that weight.
std::vector<std::string> foreignScales(const Plan& plan, const std::vector<std::string>& filled)
{
    std::vector<std::string> keys;
    if (plan.model) {
        const Float8Scales scales(plan.model->weights());
        std::unordered_set<std::string_view> loadedScopes;
        for (const Target& target : plan.targets) {
            if (target.status == Status::Matched && scales.isScaled({target.key, target.expected})) {
                loadedScopes.insert(scopeWithDot(target.key));
            }
        }
        std::ranges::copy_if(filled, std::back_inserter(keys), [&](const std::string& key) {
            return scales.isScale(key) && loadedScopes.contains(scopeWithDot(key));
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
