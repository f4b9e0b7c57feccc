#pragma once

#include "core/suggest/outline/kinship.h"
#include "core/suggest/pairing/pairing.h"

namespace ckptscope::suggest {

/// Gathers the weights that only one side computes from several tensors, by the rule that folds or unfolds them.
class FoldOffers {
public:
    /// The kin among the pairing's items, and among the checkpoint's weights as saved.
    FoldOffers(const Pairing& pairing, const Kinship& items, const Kinship& saved)
        : m_pairing(pairing), m_items(items), m_saved(saved)
    {
    }

    /// Returns whether a rule can make the checkpoint's tensors the model's kind. `isSaved` says whose kin it is.
    bool note(const Kin& kin, bool isSaved, const Explanation& explanation);
    std::vector<Explanation> explanations() const;

private:
    struct Fold {
        std::string why;
        std::string label;
        std::set<std::string> keys;
        std::set<size_t> items;
        std::set<size_t> targets;
    };

    const Pairing& m_pairing;
    const Kinship& m_items;
    const Kinship& m_saved;
    /// By their rule, without its pattern.
    std::map<std::string, Fold> m_folds;
};

} // namespace ckptscope::suggest
