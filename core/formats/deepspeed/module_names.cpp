#include "core/formats/deepspeed/module_names.h"

#include "core/formats/deepspeed/placeholders.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope::deepspeed {
namespace {

/// The floating weights of the module that no master, frozen weight, tie or buffer accounts for.
std::vector<NamedTensor> unclaimedWeights(const Overlay& overlay, const StateDict& state)
{
    std::unordered_set<const Recipe*> claimed;
    for (const auto* list : {&overlay.masters, &overlay.frozen}) {
        for (const NamedTensor& parameter : *list) {
            claimed.insert(state.find(parameter.key).get());
        }
    }
    for (const auto& [alias, owner] : overlay.aliases) {
        claimed.insert(state.find(owner) ? state.find(alias).get() : nullptr);
    }
    std::vector<NamedTensor> weights = state.weights();
    std::erase_if(weights, [&](const NamedTensor& weight) {
        return !isFloat(weight.tensor->dtype()) || claimed.contains(weight.tensor.get()) ||
               overlay.buffers.contains(weight.key);
    });
    return weights;
}

} // namespace

std::string keyInModule(const std::string& name, const StateDict& state)
{
    static const RE2 wrapper(R"(\b(_checkpoint_wrapped_module|_fsdp_wrapped_module|_orig_mod)\.)");
    static const RE2 checkpointWrapper(R"(\b_checkpoint_wrapped_module\.)");
    if (state.find(name)) {
        return name;
    }
    // torch.compile's wrapper stays in a state dict, unless the model has a hook against it.
    for (const RE2* pattern : {&checkpointWrapper, &wrapper}) {
        std::string key = name;
        if (RE2::GlobalReplace(&key, *pattern, "") > 0 && state.find(key)) {
            return key;
        }
    }
    return name;
}

bool matchModuleNames(Overlay& overlay, const StateDict& state)
{
    for (auto* list : {&overlay.masters, &overlay.frozen}) {
        for (NamedTensor& parameter : *list) {
            parameter.key = keyInModule(parameter.key, state);
        }
    }
    for (auto& [alias, owner] : overlay.aliases) {
        alias = keyInModule(alias, state);
        owner = keyInModule(owner, state);
    }
    for (const std::string& name : std::set(overlay.buffers)) {
        overlay.buffers.insert(keyInModule(name, state));
    }

    // A state dict may also just leave a parameter out, and then nothing in it is left over.
    const std::vector<NamedTensor> unclaimed = unclaimedWeights(overlay, state);
    bool hasStrays = false;
    for (auto* list : {&overlay.masters, &overlay.frozen}) {
        for (NamedTensor& parameter : *list) {
            const auto couldBeIt = [&](const NamedTensor& each) {
                return each.tensor->count() == parameter.tensor->count() || isPlaceholder(*each.tensor);
            };
            const bool isAstray = !state.find(parameter.key) && parameter.tensor->presence() == Presence::Stored;
            if (const auto found = isAstray ? std::ranges::find_if(unclaimed, couldBeIt) : unclaimed.end();
                found != unclaimed.end()) {
                parameter.tensor = unreadableLike(
                    *parameter.tensor,
                    fmt::format("DeepSpeed lists this parameter, but the module's state dict has no such key and may "
                                "call it '{}'",
                                found->key));
                hasStrays = true;
            }
        }
    }
    return hasStrays;
}

} // namespace ckptscope::deepspeed
