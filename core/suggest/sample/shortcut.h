#pragma once

#include "core/suggest/sample/sample.h"

namespace ckptscope::suggest {

/// Explains a large plan by explaining a few members of each of its long lists. It does so twice, with two numbers of
/// members: what is said in the same words of both does not depend on how many there are.
///
/// Each answer is unset where the samples may not speak for the whole, which must then be explained key by key.
class Shortcut {
public:
    /// The plan must outlive it.
    explicit Shortcut(const Plan& plan);

    Shortcut(Shortcut&&) = delete; // the samples refer to the lists

    /// What `explain` would say about the unresolved keys of the whole.
    std::optional<Diagnosis> explanations(const std::function<Diagnosis(const Plan&)>& explain) const;
    /// What `ask` would ask about the keys of the whole that match.
    std::optional<std::vector<Finding>> questions(const std::function<std::vector<Finding>(const Plan&)>& ask) const;

private:
    using Both = std::array<Diagnosis, 2>;

    Both ofBothSamples(const std::function<Diagnosis(const Plan&)>& work) const;
    std::optional<Diagnosis> widened(const Both& both) const;
    bool pairsTheLists(const Diagnosis& diagnosis) const;
    bool holdsForWhole(const Rules& rules) const;
    Effect extrapolated(const Effect& first, const Effect& second) const;

    const Plan& m_plan;
    std::optional<LongLists> m_sources;
    std::optional<LongLists> m_targets;
    /// Of the first sample's lists. The second has one more.
    size_t m_members = 0;
    /// Both are faithful, or there are none.
    std::vector<Sample> m_samples;
};

} // namespace ckptscope::suggest
