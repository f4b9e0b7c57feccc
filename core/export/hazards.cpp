#include "core/export/hazards.h"

#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace ckptscope {
namespace {

bool isLoraFactor(const std::string& key)
{
    // As PEFT, loralib, torchtune, diffusers and kohya spell them.
    static const RE2 pattern(R"((?i)(^|[._])lora[._](embedding_)?(a|b|up|down|magnitude_vector)(\.|$))");
    return RE2::PartialMatch(key, pattern);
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
        if (isExported(plan, source) || plan.sources[source].dropped) {
            continue;
        }
        if (isLoraFactor(key)) {
            loraKeys.push_back(key);
        } else if (scales.isScale(key)) {
            scaleKeys.push_back(key);
        }
    }
    if (!loraKeys.empty()) {
        throw Error(ErrorKind::Refused, plan.checkpoint->path(),
                    fmt::format("{} would be left behind ({}), so the result would load but lack the fine-tuning",
                                counted(std::ssize(loraKeys), "LoRA tensor"), listSome(loraKeys, 2)),
                    "Merge the adapter first or use a model that has it; to export the base weights, add a drop rule "
                    "for them");
    }
    if (!scaleKeys.empty()) {
        throw Error(ErrorKind::Refused, plan.checkpoint->path(),
                    fmt::format("{} would be left behind ({}), so the result would load with unscaled weights",
                                counted(std::ssize(scaleKeys), "float8 scale"), listSome(scaleKeys, 2)),
                    "Dequantize the checkpoint first or use a model that has the scales; if they are not needed, add a "
                    "drop rule for them");
    }
}

std::vector<std::string> valueWarnings(const Plan& plan, const std::vector<OutputTensor>& tensors)
{
    const Float8Scales scales(plan.checkpoint->weights());
    std::unordered_set<const Recipe*> scaled;
    for (const NamedTensor& weight : plan.checkpoint->weights()) {
        if (scales.isScaled(weight)) {
            scaled.insert(weight.tensor.get());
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
    warn("Packed 4-bit floats are written as they are, since PyTorch has no cast for them", packed);
    warn("The model ties these keys, but they get separately stored tensors; if those differ, the later one wins",
         untiedKeys(plan));
    return warnings;
}

} // namespace ckptscope
