// Merging an adapter that lies in the checkpoint.

#include "core/remap/lora_keys.h"
#include "core/remap/rules/lora/merger.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

namespace ckptscope::apply::lora {
namespace {

/// The adapter was trained for the weight as saved.
void requireAsTrained(const Item& item)
{
    if (const Stage* earlier = lastRearrangement(item)) {
        unfit(fmt::format("rule {} has already changed '{}'; move this rule above it", earlier->rule + 1, item.key));
    }
}

/// Takes PEFT's wrappers out of the names, and returns what belongs to other adapters or to training alone.
std::unordered_set<const Item*> unwrapFor(const std::string& adapter, const std::unordered_set<const Item*>& parts,
                                          WorkingSet& working)
{
    std::set<std::string> trainedWhole;
    for (const Item& item : working.items()) {
        if (const UnwrappedKey bare = unwrapPeftKey(item.key); bare.savedBy == adapter) {
            trainedWhole.insert(bare.key);
        }
    }
    std::unordered_set<const Item*> unneeded;
    for (Item& item : working.items()) {
        if (parts.contains(&item)) {
            continue;
        }
        const UnwrappedKey bare = unwrapPeftKey(item.key);
        if (adapterPartOf(item.key) || onlyServesTraining(item) ||
            (bare.savedBy ? bare.savedBy != adapter : bare.isOriginal && trainedWhole.contains(bare.key))) {
            unneeded.insert(&item);
        } else if (bare.key != item.key) {
            item = working.renamed(item, bare.key);
        }
    }
    return unneeded;
}

} // namespace

void mergeOwnPairs(const MergeLoraRule& rule, WorkingSet& working)
{
    const std::string adapter = chosenAdapter(working.items(), rule.name, "checkpoint");
    AdaptedModules modules = modulesIn(working.items(), adapter);
    std::unordered_set<const Item*> parts;
    for (const auto& [key, module] : modules) {
        std::ranges::for_each(module.parts, [&parts](const auto& part) { parts.insert(part.second); });
    }
    std::unordered_set<const Item*> unneeded = unwrapFor(adapter, parts, working);

    Merger merger(working);
    for (auto& [key, module] : modules) {
        merger.attach(module, key);
        requireAsTrained(*module.weight);
        for (const auto& [name, part] : module.parts) {
            requireAsTrained(*part);
            name == "alpha" ? void(unneeded.insert(part)) : working.noteFolded(*part);
        }
    }
    merger.merge(modules, rule.settings.fanInFanOut, [&rule](const std::string& path, const AdaptedModule& module) {
        if (module.part("lokr_w1") && module.part("lokr_w2") && !module.part("alpha")) {
            unfit(fmt::format("the LoKr of '{}' does not show its rank; merge the folder that save_pretrained wrote",
                              path));
        }
        return ModuleSettings{.alpha = module.storedAlpha().value_or(alphaFor(path, rule.settings)),
                              .rsLora = rule.settings.rsLora,
                              .strength = rule.strength};
    });
    for (const auto& [pattern, alpha] : rule.settings.alphaPattern) {
        const RE2 regex(modulePattern(pattern), RE2::Quiet);
        if (std::ranges::none_of(modules, [&regex](const auto& each) {
                return RE2::FullMatch(std::string(parentPath(each.first)), regex);
            })) {
            working.report(fmt::format("the alpha pattern '{}' matches no module", pattern));
        }
    }
    working.consume(parts, unneeded);
}

} // namespace ckptscope::apply::lora
