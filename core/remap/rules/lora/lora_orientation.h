#pragma once

#include "core/remap/rules/lora/lora_pairs.h"

namespace ckptscope::apply::lora {

/// Every model of transformers that has Conv1D modules gives them GPT-2's names.
bool isNamedLikeConv1d(std::string_view module);

/// Whether each adapted weight is stored as [in, out], as transformers' Conv1D is. A square one does not show it, and
/// one model may have both kinds. PEFT overrules `fan_in_fan_out` module by module and saves only the last.
class Orientations {
public:
    /// `shown` has the weights whose adapter shows it, by key.
    Orientations(const std::map<std::string, bool>& shown, const ItemsByKey& items, bool fanInFanOut,
                 const RuleContext& context);

    /// Throws an Error if nothing tells.
    bool isTransposed(const Item& square) const;

private:
    std::set<bool> seenWithin(std::string_view scope) const;

    /// The oblong weights whose pair or bias shows it, by key.
    std::map<std::string, bool, std::less<>> m_known;
    bool m_fanInFanOut;
    RuleContext m_context;
};

} // namespace ckptscope::apply::lora
