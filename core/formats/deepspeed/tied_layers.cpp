#include "core/formats/deepspeed/tied_layers.h"

#include "core/tensor/masters.h"
#include "core/tensor/transforms.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::deepspeed {
namespace {

constexpr std::string_view tiedScope = "tied_modules.";

bool isCopyOf(const Tensor& master, const Tensor& copy)
{
    return copy && master->presence() == Presence::Stored && copy->presence() == Presence::Stored &&
           isFloat(copy->dtype()) && master->count() == copy->count() &&
           !findDisagreement(*reshaped(master, copy->shape()), *copy);
}

} // namespace

std::vector<std::string> restoreTiedLayers(const std::vector<NamedTensor>& masters, StateDict& state)
{
    std::map<std::string, std::vector<NamedTensor>> tiedModules;
    std::set<std::string> untiedLayers;
    std::set<std::string> seen;
    for (const auto& [name, master] : masters) {
        const size_t end = name.starts_with(tiedScope) ? name.find('.', tiedScope.size()) : std::string::npos;
        if (end == std::string::npos) {
            untiedLayers.insert(name.substr(0, name.find('.')));
        } else if (seen.insert(name).second) { // each stage that uses it has a master, and the first counts
            tiedModules[name.substr(0, end)].push_back({name.substr(end), master});
        }
    }
    std::map<std::string, std::string> moduleOfLayer;
    std::map<std::string, std::vector<std::string>> layersOfModule;
    for (const NamedTensor& weight : state.weights()) {
        const std::string layer = weight.key.substr(0, weight.key.find('.'));
        const auto isSavedHere = [&](const NamedTensor& each) {
            return isCopyOf(each.tensor, state.find(layer + each.key));
        };
        for (const auto& [module, parameters] : tiedModules) {
            if (!untiedLayers.contains(layer) && !moduleOfLayer.contains(layer) &&
                std::ranges::all_of(parameters, isSavedHere)) {
                moduleOfLayer[layer] = module;
                layersOfModule[module].push_back(layer);
            }
        }
    }

    StateDict renamed;
    renamed.add(state.toNode({}, [&](const std::string& key) {
        const auto found = moduleOfLayer.find(key.substr(0, key.find('.')));
        return found == moduleOfLayer.end() ? key : found->second + key.substr(found->first.size());
    }));
    state = std::move(renamed);

    std::vector<std::string> notes;
    notes.reserve(layersOfModule.size());
    for (const auto& [module, layers] : layersOfModule) {
        notes.push_back(fmt::format("{} is what the pipeline saved as layer {}", module, listSome(layers)));
    }
    return notes;
}

} // namespace ckptscope::deepspeed
