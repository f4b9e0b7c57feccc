#include "core/export/verdict/doubts.h"

#include <algorithm>
#include <unordered_set>

namespace ckptscope {

Doubts observedDoubts(const Plan& plan, const Observations& observations)
{
    Doubts doubts;
    for (const auto& [about, why, checkpointKeys, modelKeys] : observations) {
        // A decision on one step of a run says nothing of the next.
        Doubt doubt{.about = about, .why = why, .subject = why + plan.checkpoint->contents().steps.chosen};
        const std::unordered_set<std::string_view> sources(checkpointKeys.begin(), checkpointKeys.end());
        const std::unordered_set<std::string_view> targets(modelKeys.begin(), modelKeys.end());
        const auto isSeen = [&](size_t source) { return sources.contains(plan.sourceKey(source)); };
        for (size_t index = 0; index < plan.targets.size(); ++index) {
            const Target& target = plan.targets[index];
            const bool isFed = target.status == Status::Matched && std::ranges::any_of(target.sources, isSeen);
            if (isFed || targets.contains(target.key)) {
                doubt.targets.push_back(index);
            }
        }
        if (!doubt.targets.empty() || checkpointKeys.empty()) {
            doubts.push_back(std::move(doubt));
        }
    }
    return doubts;
}

} // namespace ckptscope
