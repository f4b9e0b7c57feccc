#include "core/formats/deepspeed/overlay.h"

#include "core/formats/deepspeed/placeholders.h"
#include "core/formats/ranks/replicas.h"
#include "core/tensor/masters.h"
#include "core/tensor/transforms.h"

#include <fmt/format.h>

namespace ckptscope::deepspeed {
namespace {

/// `saved` is the module's entry for it, which has the type that the model computes with.
Tensor checkedFrozen(const Tensor& joined, const Tensor& saved, bool isWhole)
{
    if (joined->presence() != Presence::Stored) {
        return joined;
    }
    if (!isWhole) {
        return unreadableLike(*joined, "it is frozen, and only one model-parallel rank's part of it was read");
    }
    const DType dtype = joined->dtype();
    if ((!isFloat(dtype) || isFloat8(dtype)) && (!saved || saved->dtype() != dtype)) {
        return unreadableLike(*joined,
                              fmt::format("it is frozen and was saved as {} codes without their scales, as "
                                          "zero_quantized_nontrainable_weights does; take it from the base model",
                                          shortName(dtype)));
    }
    return joined;
}

} // namespace

void Overlay::applyTo(StateDict& state, std::vector<std::string>& warnings) const
{
    const StateDict saved = state;
    Restored restored;
    // Each stage that uses a tied layer has a master for it.
    std::unordered_map<std::string_view, std::vector<Tensor>> byName;
    for (const auto& [name, master] : masters) {
        byName[name].push_back(master);
    }
    for (const auto& [name, master] : masters) {
        if (!restored.contains(name)) {
            const Tensor agreed = oneOfReplicas(byName[name], Likeness::Drifting,
                                                "the pipeline's stages hold different master weights for it");
            state.set(name, restored[name] = withCopy(agreed, saved.find(name)));
        }
    }
    for (const auto& [name, tensor] : frozen) {
        state.set(name, restored[name] = checkedFrozen(tensor, saved.find(name), hasCopies));
    }
    restoreTies(saved, restored, state, warnings);

    state.transform([&](const std::string& key, const Tensor& tensor) {
        const bool isUnfilled = isStage3 && tensor == saved.find(key) && tensor->presence() != Presence::Unreadable &&
                                isPlaceholder(*tensor) && !buffers.contains(key);
        return isUnfilled ? notSaved(*tensor) : tensor;
    });
}

Tensor Overlay::withCopy(const Tensor& master, const Tensor& copy) const
{
    if (master->presence() != Presence::Stored) {
        return master;
    }
    if (copy && copy->presence() == Presence::Unreadable && hasCopies) {
        return copy;
    }
    if (!copy || (isStage3 && isPlaceholder(*copy)) || !hasCopies) {
        return asMaster(master, nullptr);
    }
    if (master->count() != copy->count()) {
        return unreadableLike(*copy, fmt::format("its master weights have the shape {}", shapeText(master->shape())));
    }
    return asMaster(reshaped(master, copy->shape()), copy);
}

/// An alias takes its owner's master, and not its own rounded copy. `shared_params` misses some ties and is absent
/// from old files, so entries that were saved as one view count too.
void Overlay::restoreTies(const StateDict& saved, const Restored& restored, StateDict& state,
                          std::vector<std::string>& warnings) const
{
    std::unordered_map<const Recipe*, std::vector<std::string>> owners;
    for (const auto& [name, tensor] : restored) {
        owners[saved.find(name).get()].push_back(name);
    }
    auto allAliases = aliases;
    for (const auto& [name, tensor] : saved.weights()) {
        if (const auto found = owners.find(tensor.get()); found != owners.end() && found->second.size() == 1) {
            allAliases.emplace_back(name, found->second[0]);
        }
    }
    for (const auto& [alias, owner] : allAliases) {
        const Tensor copy = saved.find(alias);
        if (copy && !state.find(owner) && !isPlaceholder(*copy)) {
            warnings.push_back(fmt::format(
                "'{}' was not saved, but it is tied to '{}', which was: a copy rule restores it", owner, alias));
        }
        // In stages 1 and 2, `shared_params` also pairs unrelated empty parameters.
        if (copy && !restored.contains(alias) && restored.contains(owner) && (isStage3 || copy->count() > 0)) {
            state.set(alias, restored.at(owner));
        }
    }
}

} // namespace ckptscope::deepspeed
