#pragma once

#include "core/remap/plan.h"
#include "core/text/json.h"

#include <algorithm>

/// How far a plan's result still is the checkpoint, and so whether what was said of the checkpoint still holds.
namespace ckptscope {

/// Whether a rule of this kind has acted on a tensor of the result.
template <typename Action>
bool hasApplied(const Plan& plan)
{
    const auto isOfKind = [&plan](size_t rule) { return std::holds_alternative<Action>(plan.rules[rule].action); };
    return std::ranges::any_of(plan.targets, [&](const Target& target) {
        return target.status == Status::Matched && std::ranges::any_of(target.rules, isOfKind);
    });
}

/// The key without what DDP, FSDP, torch.compile and PEFT put into names.
std::string withoutWrappers(std::string_view key);

struct KeyChanges {
    /// The first difference in names, shapes or depth, as a clause; empty if there is none. Wrappers, a prefix, a tied
    /// head and the size of the vocabulary do not count.
    std::string layout{};
    /// The sizes of vocabularies that have changed: the new by the old.
    std::map<int64_t, int64_t> vocabularies{};
};

/// Between the checkpoint and the model, or without one the result. The checkpoint's config may be null.
KeyChanges keyChangesOf(const Plan& plan, const Json& config);

} // namespace ckptscope
