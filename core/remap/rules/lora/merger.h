#pragma once

#include "core/remap/rules/lora/module_merge.h"

#include <functional>

namespace ckptscope::apply::lora {

/// The checkpoint's side of a merge, whether the adapter is in the checkpoint or comes from elsewhere.
class Merger {
public:
    explicit Merger(WorkingSet& working);

    /// Holds until the items change, and then needs index().
    const ItemsByKey& byKey() const { return m_byKey; }
    void index();
    /// Throws an Error unless there is just one.
    Item* find(const std::string& key) const;
    /// Finds the module's weight, by its key in the checkpoint, and its bias.
    void attach(AdaptedModule& module, const std::string& key) const;

    /// Is given the module's path in the adapter.
    using SettingsOf = std::function<ModuleSettings(const std::string& path, const AdaptedModule& module)>;
    /// The modules are attached.
    void merge(const AdaptedModules& modules, bool fanInFanOut, const SettingsOf& settingsOf);

private:
    WorkingSet& m_working;
    ItemsByKey m_byKey;
};

bool onlyServesTraining(const Item& item);

/// Both throw an Error for whatever they cannot merge.
void mergeOwnPairs(const MergeLoraRule& rule, WorkingSet& working);
void mergeAdapter(const MergeLoraRule& rule, WorkingSet& working);

} // namespace ckptscope::apply::lora
