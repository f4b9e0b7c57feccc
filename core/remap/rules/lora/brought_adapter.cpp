// Merging an adapter from files of its own.

#include "core/remap/lora_keys.h"
#include "core/remap/rules/lora/base_names.h"
#include "core/remap/rules/lora/merger.h"
#include "core/remap/rules/lora/tied_head.h"
#include "core/remap/sources.h"
#include "core/tensor/masters.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace ckptscope::apply::lora {
namespace {

std::vector<Item> itemsOf(const Adapter& adapter)
{
    std::vector<Item> items;
    std::unordered_set<std::string> bareKeys;
    std::vector<CheckpointPtr> files{adapter.tensors};
    std::ranges::copy(adapter.sideFiles, std::back_inserter(files));
    for (const CheckpointPtr& file : files) {
        for (const auto& [key, tensor] : file->weights()) {
            // The side file is loaded first, so the adapter's own tensor wins.
            const bool isNew = bareKeys.insert(unwrapPeftKey(key).key).second || file == adapter.tensors;
            if (Item item = externalItem(Stage::Kind::Adapter, key, tensor); isNew && !onlyServesTraining(item)) {
                items.push_back(std::move(item));
            }
        }
    }
    return items;
}

/// What the item was before an adapter or an average changed it; null if none has.
const Stage* beforeMerges(const Item& item)
{
    const Stage* before = nullptr;
    for (const Stage* stage = item.stage.get(); stage && !stage->inputs.empty(); stage = stage->inputs[0].get()) {
        const bool isMerge = stage->operation && !schemeOf(*stage->operation).empty() &&
                             isFloat(stage->inputs[0]->tensor->dtype()) && !isFloat8(stage->inputs[0]->tensor->dtype());
        before = isMerge ? stage->inputs[0].get() : before;
    }
    return before;
}

bool looksTheSame(const Recipe& first, const Recipe& second)
{
    constexpr int64_t places = 16;
    const auto canRead = [](const Recipe& tensor) {
        return tensor.presence() == Presence::Stored && isFloat(tensor.dtype());
    };
    return first.shape() == second.shape() && canRead(first) && canRead(second) &&
           sampleOf(first, places, DType::BF16) == sampleOf(second, places, DType::BF16);
}

/// The modules for one part of a pipeline, or all of them.
struct Component {
    std::string name;
    AdaptedModules modules{naturalLess};
    std::optional<BaseNames> names{};
};

class AdapterMerge {
public:
    AdapterMerge(const MergeLoraRule& rule, WorkingSet& working)
        : m_rule(rule),
          m_adapter(rule.adapter->opened()),
          m_working(working),
          m_brought(itemsOf(m_adapter)),
          m_merger(working)
    {
    }

    void run()
    {
        const AdaptedModules modules = chosenModules();
        checkAgainstConfig(modules);
        if (!m_adapter.unreadFiles.empty()) {
            m_working.report(fmt::format("it does not take {}, beside the adapter, which may have been trained with it",
                                         listSome(m_adapter.unreadFiles)));
        }
        if (std::ranges::any_of(m_working.items(),
                                [](const Item& item) { return adapterPartOf(item.key).has_value(); })) {
            unfit("the checkpoint holds LoRA pairs of its own; merge those by their alpha, or open the base model "
                  "instead");
        }
        if (!m_adapter.keepsTies) {
            restoreTiedHead(m_brought, m_working);
            m_merger.index();
        }
        std::vector<Component> components = fittingComponents(modules);
        takeWholeTensors(modules, components);
        std::unordered_set<std::string> savedKeys;
        for (Item& item : m_working.originals()) {
            savedKeys.insert(std::move(item.key));
        }
        for (Component& component : components) {
            for (auto& [key, module] : component.modules) {
                m_merger.attach(module, baseKeyOf(component, key));
                noteEarlierRules(*module.weight, savedKeys);
            }
            shareTokensWithTiedHead(component.modules, m_working);
            m_merger.merge(component.modules, settingsOf(component).fanInFanOut,
                           [&](const std::string& path, const AdaptedModule& module) {
                               return moduleSettings(component, path, module);
                           });
        }
        if (m_assumedRanks.size() > 1) {
            m_working.report("the adapter has several ranks and no alpha, so each alpha is taken to be its rank; "
                             "diffusers takes one for all");
        }
    }

private:
    AdaptedModules chosenModules()
    {
        // The rule's name may be that of a component instead.
        const bool isNamed = std::ranges::any_of(
            m_brought, [this](const Item& item) { return splitComponent(item.key).first == m_rule.name; });
        m_onlyComponent = isNamed ? m_rule.name : "";
        m_name = chosenAdapter(m_brought, isNamed ? "" : m_rule.name, "adapter");
        AdaptedModules modules = modulesIn(m_brought, m_name);
        if (!m_name.empty() && isAdapter(m_adapter.tensors->contents()) && m_adapter.hasConfig) {
            unfit(fmt::format("'{}' has an adapter's name in it, which save_pretrained leaves out",
                              modules.begin()->second.parts.begin()->second->key));
        }
        // PEFT may save the rows of a tied head too, which transformers leaves out of the base.
        const auto hasTokens = [](const auto& each) { return each.second.part("trainable_tokens_delta") != nullptr; };
        if (std::ranges::count_if(modules, hasTokens) > 1 && isTied(m_working.config())) {
            std::erase_if(modules, [&](const auto& each) { return hasTokens(each) && isTokenHead(each.first); });
        }
        return modules;
    }

    /// PEFT would ignore what its config does not announce, and start afresh what its file lacks.
    void checkAgainstConfig(const AdaptedModules& modules) const
    {
        if (!m_adapter.hasConfig) {
            return;
        }
        if (LoraSettings given = m_rule.settings;
            given != LoraSettings() && given != m_adapter.settings && given != LoraSettings{m_adapter.settings.alpha}) {
            unfit("the adapter's config has its own settings, so give no others; a strength scales it");
        }
        bool hasTokens = false;
        for (const auto& [key, module] : modules) {
            if (module.part("alpha")) {
                unfit(fmt::format("'{}' gives an alpha beside that of the config", module.part("alpha")->key));
            }
            if (module.pair().a && (m_adapter.usesDora != (module.part("magnitude") != nullptr) ||
                                    m_adapter.usesBias != (module.part("B.bias") != nullptr))) {
                unfit(fmt::format(
                    "its tensors for '{}' are not those that use_dora and lora_bias in its config call for", key));
            }
            hasTokens = hasTokens || module.part("trainable_tokens_delta");
        }
        if (!hasTokens && !m_adapter.tokenRows.empty()) {
            unfit("its config has trainable tokens, and its file lacks their rows");
        }
    }

    std::vector<Component> fittingComponents(const AdaptedModules& modules) const
    {
        const bool isWhole = m_adapter.hasConfig || std::ranges::all_of(modules, [this](const auto& each) {
                                 return m_merger.byKey().contains(each.first);
                             });
        std::map<std::string, Component> byName;
        for (const auto& [key, module] : modules) {
            const auto [name, rest] = isWhole ? std::pair(std::string(), key) : splitComponent(key);
            byName.try_emplace(name, Component{name}).first->second.modules[rest] = module;
        }
        std::vector<Component> fitting;
        std::vector<const Component*> others;
        for (auto& [name, component] : byName) {
            if (!m_onlyComponent.empty() && name != m_onlyComponent && !isWhole) {
                continue;
            }
            component.names = namesFor(component.modules);
            // Two text encoders have the same names, and different widths.
            const bool fits = component.names &&
                              (byName.size() == 1 ||
                               std::ranges::all_of(component.modules, [&, &names = component.names](const auto& each) {
                                   return each.second.mayFit(*m_merger.find((*names)(each.first))->tensor);
                               }));
            fits ? fitting.push_back(component) : others.push_back(&component);
        }
        const bool isOneModel = fitting.size() == 1 && !fitting[0].names->isWithinScope();
        if (fitting.size() > 1 &&
            std::ranges::any_of(fitting, [](const Component& each) { return !each.names->isWithinScope(); })) {
            unfit(fmt::format(R"(both its '{}' and its '{}' fit the checkpoint; give the rule the "name" of one)",
                              fitting[0].name, fitting[1].name));
        }
        for (const Component* other : others) {
            if (!isOneModel || other->name.empty()) {
                refuseUnfound(other->name.empty() ? *other : *std::ranges::max(others, {}, [](const Component* each) {
                    return each->modules.size();
                }));
            }
            m_working.report(fmt::format(
                "the adapter also changes {} of '{}', which is not in this checkpoint; merge it into that too",
                counted(std::ssize(other->modules), "module"), other->name));
        }
        return fitting;
    }

    /// A tied head is not in the base, but PEFT saves the weight that it wrapped.
    std::optional<BaseNames> namesFor(AdaptedModules modules) const
    {
        if (auto names = BaseNames::find(modules, m_merger.byKey())) {
            return names;
        }
        std::ranges::for_each(m_brought, [&modules](const Item& item) { modules.erase(unwrapPeftKey(item.key).key); });
        return modules.empty() ? BaseNames::unchanged(m_merger.byKey()) : BaseNames::find(modules, m_merger.byKey());
    }

    std::string baseKeyOf(const Component& component, const std::string& key) const
    {
        const std::string own = (*component.names)(key);
        return own == "lm_head.weight" && !m_merger.byKey().contains(own) ? keyForHead(m_working) : own;
    }

    /// Names a module that is not there, even among some that are.
    [[noreturn]] void refuseUnfound(const Component& component) const
    {
        for (const auto& each : component.modules) {
            if (!BaseNames::find({{each}, naturalLess}, m_merger.byKey())) {
                m_merger.find(each.first);
            }
        }
        unfit("its modules do not all fit one model in the checkpoint");
    }

    /// What was trained whole (modules_to_save, biases, a resized embedding) takes the place of the base's.
    void takeWholeTensors(const AdaptedModules& modules, const std::vector<Component>& components)
    {
        std::unordered_set<const Item*> parts;
        for (const auto& [key, module] : modules) {
            std::ranges::for_each(module.parts, [&parts](const auto& part) { parts.insert(part.second); });
        }
        std::vector<Item> added;
        for (const Item& item : m_brought) {
            const UnwrappedKey bare = unwrapPeftKey(item.key);
            if (parts.contains(&item) || adapterPartOf(item.key) || bare.isOriginal ||
                (!m_name.empty() && bare.savedBy.value_or(m_name) != m_name)) {
                continue;
            }
            // Other trainers save differences under the names of weights.
            if (!m_adapter.hasConfig && (!item.key.starts_with("base_model.model.") || !components[0].name.empty())) {
                refuseUnknownPart(fmt::format("'{}'", item.key));
            }
            Item fresh = m_working.renamed(item, baseKeyOf(components[0], bare.key));
            if (!m_merger.byKey().contains(fresh.key)) {
                if (isTokenHead(fresh.key)) {
                    requireRoomForHead(fresh.key, m_working);
                }
                noteUntied(fresh, m_working);
                added.push_back(std::move(fresh));
                continue;
            }
            Item& old = *m_merger.find(fresh.key);
            if (const Stage* before = beforeMerges(old)) {
                // PEFT saves a wrapped table with every adapter, though it is only the base's.
                if (item.key.ends_with(".base_layer.weight") && looksTheSame(*before->tensor, *item.tensor)) {
                    continue;
                }
                m_working.report(fmt::format(
                    "its own '{}' takes the place of what earlier rules have merged or averaged there", old.key));
            }
            if (!contains(item.key, ".token_adapter.")) {
                noteUntied(old, m_working);
            }
            m_working.noteRemoval(old, true); // as dropped, since it is not lost by mistake
            old = std::move(fresh);
        }
        std::ranges::move(added, std::back_inserter(m_working.items()));
        m_merger.index();
    }

    const LoraSettings& settingsOf(const Component& component) const
    {
        const auto& recorded = m_adapter.componentSettings;
        if (const auto own = recorded.find(component.name);
            own != recorded.end() || (component.name.empty() && recorded.size() == 1)) {
            return own != recorded.end() ? own->second : recorded.begin()->second;
        }
        return m_adapter.hasConfig || m_adapter.settings.alpha > 0 ? m_adapter.settings : m_rule.settings;
    }

    ModuleSettings moduleSettings(const Component& component, const std::string& path, const AdaptedModule& module)
    {
        const LoraSettings& settings = settingsOf(component);
        ModuleSettings own{.alpha = module.storedAlpha(),
                           .rsLora = settings.rsLora || m_rule.settings.rsLora,
                           .strength = m_rule.strength};
        if (own.alpha == 0) { // kohya's way to leave it out
            own.alpha.reset();
        } else if (!own.alpha && (m_adapter.hasConfig || settings.alpha > 0)) {
            own.alpha = alphaFor(path, settings);
        } else if (!own.alpha && !module.part("ia3_l") && !module.part("trainable_tokens_delta")) {
            requireAlphaToEqualRank(component, module);
        }
        if (m_rule.settings.alpha > 0 && !m_adapter.hasConfig && own.alpha != alphaFor(path, m_rule.settings)) {
            unfit(
                fmt::format("the adapter has an alpha of its own for '{}', so give none; a strength scales it", path));
        }
        if (m_adapter.hasConfig && alphaFor(path, m_adapter.ranks) > 0) {
            own.rank = alphaFor(path, m_adapter.ranks);
        } else if (module.part("lokr_w1") && module.part("lokr_w2") && !module.part("alpha")) {
            unfit(fmt::format("the LoKr of '{}' does not show its rank, and no adapter_config.json gives it", path));
        }
        for (const auto& [end, rows] : m_adapter.tokenRows) {
            const std::string& trained =
                module.part("trainable_tokens_delta") ? module.part("trainable_tokens_delta")->key : path;
            if (end.empty() || contains(unwrapPeftKey(trained).key, end + ".trainable_tokens_delta")) {
                own.tokenRows = rows;
            }
        }
        return own;
    }

    /// So it does for diffusers and kohya. Elsewhere it is mostly twice the rank, and no file says so.
    void requireAlphaToEqualRank(const Component& component, const AdaptedModule& module)
    {
        const bool isForDiffusers = m_working.config().child("_diffusers_version") != nullptr ||
                                    component.name == "unet" || component.name.starts_with("text_encoder") ||
                                    component.name == "diffusion_model";
        if (!module.pair().a || (!module.isDownOrUp && !isForDiffusers)) {
            unfit("the adapter has no adapter_config.json, and does not record its alpha; give the lora_alpha that it "
                  "was trained with");
        }
        m_assumedRanks.insert(module.pair().a->tensor->shape().empty() ? 1 : module.pair().a->tensor->shape()[0]);
    }

    /// That is right only for an adapter that was trained on the result, which no file tells.
    void noteEarlierRules(const Item& weight, const std::unordered_set<std::string>& savedKeys)
    {
        const Stage* first = weight.stage.get();
        bool isMerged = false;
        for (; first && !first->inputs.empty(); first = first->inputs[0].get()) {
            isMerged = isMerged || (first->operation && std::holds_alternative<op::AddLora>(*first->operation) &&
                                    mayBeThisAdapter(*first->inputs[1]));
        }
        const bool hasMoved = first && first->kind == Stage::Kind::Checkpoint && first->key != weight.key &&
                              savedKeys.contains(weight.key) && !first->key.starts_with(sourceMark);
        if (isMerged) {
            m_working.report(
                fmt::format("an earlier rule has already merged LoRA into '{}'; this one adds to that", weight.key));
        } else if (hasMoved || lastRearrangement(weight)) {
            m_working.report(fmt::format("earlier rules have changed '{}'; unless the adapter was trained on their "
                                         "result, move this rule above them",
                                         weight.key));
        }
    }

    /// Several adapters may be merged in turn, but a trainer often saves one twice.
    bool mayBeThisAdapter(const Stage& factor) const
    {
        return factor.kind != Stage::Kind::Adapter ||
               provenanceOf(*factor.tensor).files == provenanceOf(*m_brought[0].tensor).files;
    }

    const MergeLoraRule& m_rule;
    const Adapter& m_adapter;
    WorkingSet& m_working;
    const std::vector<Item> m_brought;
    Merger m_merger;
    std::string m_name;
    std::string m_onlyComponent;
    std::set<int64_t> m_assumedRanks;
};

} // namespace

void mergeAdapter(const MergeLoraRule& rule, WorkingSet& working)
{
    AdapterMerge(rule, working).run();
}

} // namespace ckptscope::apply::lora
