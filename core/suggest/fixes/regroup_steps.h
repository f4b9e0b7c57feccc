#pragma once

#include "core/suggest/fixes/renames.h"
#include "core/suggest/pairing/pairing.h"

namespace ckptscope::suggest {

using Keys = std::vector<std::string>;

/// One cut or join of tensors that lie in one scope.
struct Regroup {
    /// Without its patterns.
    Rule kind;
    std::string scope;
    /// Patterns below the scope.
    Keys from;
    Keys to;
    Keys used;
    Keys made;
};

/// The steps for a link with several parts. Its items are first renamed into the scope of its model keys.
class RegroupSteps {
public:
    RegroupSteps(const Link& link, const Pairing& pairing, const ModelKeys& modelKeys);

    /// The key of the whole tensor.
    const std::string& whole() const { return m_splits ? goals[0] : m_targets[0]; }
    bool splits() const { return m_splits; }
    /// In the order in which they run.
    std::vector<Regroup> steps() const;

    /// What each item is called before the steps.
    Keys goals;

private:
    std::string patternOf(std::string_view key) const;
    Regroup step(bool stacks, const std::string& one, const Keys& patterns, const Keys& several) const;

    const Link& m_link;
    bool m_splits;
    Keys m_targets;
    std::string m_scope;
    Shape m_sizes;
};

} // namespace ckptscope::suggest
