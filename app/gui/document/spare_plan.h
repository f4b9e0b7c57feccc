#pragma once

#include "core/remap/replan.h"

#include <mutex>

namespace ckptscope::gui {

/// A copy of a large plan, made while the user thinks, for the next edit to change in place.
class SparePlan {
public:
    /// Does nothing for a plan that is quickly made afresh, or if there is a copy already.
    void prepare(const Plan& plan);
    /// Null if it is not ready, or has been taken.
    std::shared_ptr<ReusablePlan> take();
    /// Frees it when the copy is made and nobody waits. Only before other threads know of this.
    void discardLater(std::shared_ptr<ReusablePlan> plan) { m_discarded = std::move(plan); }

private:
    std::once_flag m_prepared;
    std::mutex m_mutex;
    std::shared_ptr<ReusablePlan> m_copy;
    std::shared_ptr<ReusablePlan> m_discarded;
};

} // namespace ckptscope::gui
