#include "core/formats/deepspeed/overlay.h"

#include "core/formats/deepspeed/placeholders.h"
#include "core/io/text.h"
#include "core/tensor/masters.h"
#include "core/tensor/transforms.h"

#include <fmt/format.h>

namespace ckptscope::deepspeed {

void Overlay::applyTo(StateDict& state, std::vector<std::string>& warnings) const
{
    const StateDict saved = state;
    Restored restored;
    for (const auto& [name, master] : masters) {
        if (!restored.contains(name)) { // each stage that uses a tied layer has a master for it
            restored[name] = withCopy(master, saved.find(name));
            state.set(name, restored[name]);
        }
    }
    for (const auto& [name, tensor] : frozen) {
        state.set(name, restored[name] = tensor);
    }
    restoreTies(saved, restored, state, warnings);

    state.transform([&](const std::string& key, const Tensor& tensor) {
        const bool isUnfilled =
            isStage3 && tensor == saved.find(key) && isPlaceholder(*tensor) && !buffers.contains(key);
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
