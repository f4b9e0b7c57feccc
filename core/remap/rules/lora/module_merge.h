#pragma once

#include "core/remap/rules/lora/adapted_module.h"
#include "core/remap/rules/working_set.h"

/// The arithmetic of each kind of adapter.
namespace ckptscope::apply::lora {

/// All that the tensors of one module do not say.
struct ModuleSettings {
    /// Unset where it equals the rank.
    std::optional<double> alpha{};
    /// Of a LoKr whose factors are whole. Unset if those are not scaled, as in LyCORIS.
    std::optional<double> rank{};
    bool rsLora = false;
    double strength = 1;
    /// Whether the weight is stored as [in, out].
    bool isTransposed = false;
    /// Whether a `dora_scale` is PEFT's magnitude under another name, and so always has a value for each output.
    bool hasPeftScales = false;
    Shape tokenRows{};
};

/// Changes the module's weight, and its bias if the adapter does. Throws an Error if they do not fit.
void mergeModule(const AdaptedModule& module, const ModuleSettings& settings, WorkingSet& working);

} // namespace ckptscope::apply::lora
