#pragma once

#include "core/suggest/fixes/selectors.h"
#include "core/suggest/pairing/pairing.h"

namespace ckptscope::suggest {

/// Writes rules for links, each set building on those before it.
class RuleWriter {
public:
    explicit RuleWriter(const Pairing& pairing);

    /// Keys of other links may come along where a general rule takes them, but those of a question never load by it.
    Rules write(const std::vector<Link>& links);

    /// For items and model keys that no link has.
    Rules drop(const std::vector<size_t>& items);
    Rules keep(const std::vector<size_t>& targets) const;

private:
    const Pairing* m_pairing;
    /// For each item, its name after the rules so far; empty once a rule has used it up.
    std::vector<std::string> m_names;
    /// The keys that those rules have made.
    std::vector<std::string> m_made;
};

} // namespace ckptscope::suggest
