#pragma once

#include "core/suggest/findings.h"
#include "core/suggest/sample/long_lists.h"

namespace ckptscope::suggest {

/// A checkpoint or a model with only the first few members of its long lists.
class SampledSide {
public:
    /// Its arguments must outlive it.
    SampledSide(const Checkpoint& whole, const LongLists& lists, size_t members);

    /// Null if it would differ from the whole in more than the length of the lists.
    const CheckpointPtr& checkpoint() const { return m_checkpoint; }
    const LongLists& lists() const { return m_lists; }

    size_t inWhole(size_t sampled) const { return m_inWhole[sampled]; }
    /// The sample's weight that stands for one of the whole: itself, or its like in the first member.
    size_t standIn(size_t whole) const { return m_standIns[whole]; }
    /// All the weights that these stand for. Unset if they have some of a list's members and not the others.
    std::optional<std::vector<size_t>> widened(const std::vector<size_t>& sampled) const;

private:
    const LongLists& m_lists;
    std::vector<size_t> m_inWhole;
    std::vector<size_t> m_standIns;
    CheckpointPtr m_checkpoint;
};

/// The plan that the same models would have with only a few members in each long list.
class Sample {
public:
    /// Its arguments must outlive it.
    Sample(const Plan& whole, const LongLists& sources, const LongLists& targets, size_t members);

    /// Whether every key of the whole fares as its stand-in does. Nothing else may be asked unless it does.
    bool isFaithful() const { return m_isFaithful; }
    const Plan& plan() const { return m_plan; }
    /// Whether it is faithful under other rules too. It makes the whole plan.
    bool staysFaithful(const Rules& rules) const;
    /// Whether its keys seem as sorted as those of the whole. Pairing goes by their order unless they are.
    bool hasOrderOfWhole() const;

    /// The finding with the keys of the whole. Unset unless it treats all members alike, and pairs equal numbers.
    std::optional<Finding> widened(Finding finding) const;

private:
    bool mirrors(const Plan& sample, const Plan& whole) const;
    /// The weights of the checkpoint that would feed a key of this member, where these feed one of the sample. Unset if
    /// they lie in another member than that key.
    std::optional<std::vector<size_t>> sourcesIn(size_t member, std::vector<size_t> sources, size_t target) const;

    const Plan& m_whole;
    SampledSide m_sources;
    SampledSide m_targets;
    Plan m_plan;
    bool m_isFaithful = false;
};

} // namespace ckptscope::suggest
