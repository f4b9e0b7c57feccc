#include "app/gui/document/spare_plan.h"

namespace ckptscope::gui {

void SparePlan::prepare(const Plan& plan)
{
    constexpr size_t leastKeys = 10'000;
    std::call_once(m_prepared, [&] {
        auto copy = plan.model && plan.targets.size() >= leastKeys ? std::make_shared<ReusablePlan>(plan) : nullptr;
        m_discarded.reset();
        const std::scoped_lock lock(m_mutex);
        m_copy = std::move(copy);
    });
}

std::shared_ptr<ReusablePlan> SparePlan::take()
{
    const std::scoped_lock lock(m_mutex);
    return std::exchange(m_copy, nullptr);
}

} // namespace ckptscope::gui
