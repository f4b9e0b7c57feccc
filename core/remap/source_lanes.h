#pragma once

#include "core/remap/rules/working_set.h"

#include <functional>

namespace ckptscope::apply {

/// Keeps the keys of several sources apart while rules run. A source is known by the index of its rule, plus one, and
/// the checkpoint itself by 0.
class SourceLanes {
public:
    /// Takes the sources' keys out of play, until their rules come.
    SourceLanes(const Rules& rules, const std::vector<NamedTensor>& weights, WorkingSet& working);

    /// Calls `work` with only what that rule sees in play, and with the config that it may go by.
    void run(size_t rule, const std::function<void()>& work);
    /// Where several sources have one key, leaves the last one's.
    void letLaterOnesWin();

private:
    size_t laneOf(const Item& item) const;
    /// Of a source above that rule.
    std::optional<size_t> laneNamed(const std::string& name, size_t rule) const;
    const Checkpoint* checkpointOf(size_t lane) const;
    /// For each item, the lane that takes its place; or 0.
    std::vector<size_t> winnersOver(const std::vector<Item>& items) const;
    /// A key that is tied to an overridden one gets the winner too, or it would overwrite that on loading.
    void followTies(std::vector<size_t>& winners);
    void bringIn(size_t rule);
    void runInLane(size_t lane, const std::function<void()>& work);

    const Rules& m_rules;
    WorkingSet& m_working;
    RuleContext m_context;
    /// By weight; empty if there is no source.
    std::vector<size_t> m_lanes;
    std::map<size_t, std::vector<Item>> m_waiting;
};

} // namespace ckptscope::apply
