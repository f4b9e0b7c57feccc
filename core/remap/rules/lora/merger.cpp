#include "core/remap/rules/lora/merger.h"

#include "core/remap/companions.h"
#include "core/remap/rules/lora/lora_orientation.h"
#include "core/remap/rules/lora/tied_head.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ckptscope::apply::lora {

Merger::Merger(WorkingSet& working) : m_working(working)
{
    index();
}

void Merger::index()
{
    m_byKey.clear();
    for (Item& item : m_working.items()) {
        m_byKey.emplace(item.key, &item);
    }
}

Item* Merger::find(const std::string& key) const
{
    // PEFT 0.18 adds the pair of its out_proj twice, also in training, so the right sum depends on the version.
    if (!m_byKey.contains(key) && m_byKey.contains(joinPath(parentPath(key), "in_proj_weight"))) {
        unfit(fmt::format(
            "'{}' is an nn.MultiheadAttention, whose LoRA cannot be merged here; use the PEFT that trained it",
            parentPath(key)));
    }
    if (const size_t count = m_byKey.count(key); count != 1) {
        const bool isPacked = std::ranges::any_of(std::array{"qweight", "weight_packed"}, [&](const char* name) {
            return m_byKey.contains(joinPath(parentPath(key), name));
        });
        unfit(fmt::format("there {} '{}' to merge into{}", count == 0 ? "is no" : "is more than one", key,
                          isPacked ? "; dequantize it first" : ""));
    }
    return m_byKey.find(key)->second;
}

void Merger::attach(AdaptedModule& module, const std::string& key) const
{
    module.weight = find(key);
    const std::string bias = joinPath(parentPath(key), "bias");
    module.bias = m_byKey.contains(bias) ? find(bias) : nullptr;
}

void Merger::merge(const AdaptedModules& modules, bool fanInFanOut, const SettingsOf& settingsOf)
{
    const Companions companions(m_working.items());
    std::map<std::string, bool> shown;
    bool hasPeftScales = false;
    for (const auto& [key, module] : modules) {
        if (const auto scale =
                companions.neededBy(module.weight - m_working.items().data(), CompanionKind::Quantization)) {
            unfit(fmt::format("'{}' is quantized, as '{}' shows; dequantize it first", module.weight->key,
                              m_working.items()[*scale].key));
        }
        if (const auto isTransposed = module.isTransposed();
            isTransposed && (module.part("A") || module.part("ia3_l")) && module.weight->tensor->shape().size() == 2) {
            shown[module.weight->key] = *isTransposed;
        }
        hasPeftScales =
            hasPeftScales || (module.part("dora_scale") && module.part("dora_scale")->tensor->shape().size() == 1);
    }
    const Orientations orientations(shown, m_byKey, fanInFanOut, m_working.context());
    for (const auto& [key, module] : modules) {
        ModuleSettings settings = settingsOf(std::string(parentPath(key)), module);
        const auto isTransposed = module.isTransposed();
        settings.isTransposed = isTransposed ? *isTransposed : orientations.isTransposed(*module.weight);
        settings.hasPeftScales = hasPeftScales;
        if (!module.part("trainable_tokens_delta")) {
            noteUntied(*module.weight, m_working);
        }
        mergeModule(module, settings, m_working);
    }
}

bool onlyServesTraining(const Item& item)
{
    const auto mark = adapterMarkOf(item.key);
    return mark && mark->role == CompanionRole::Helper;
}

} // namespace ckptscope::apply::lora
