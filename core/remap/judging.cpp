#include "core/remap/judging.h"

#include "core/io/arena_map.h"
#include "core/io/parallel.h"
#include "core/remap/sources.h"
#include "core/tensor/transforms.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

/// `load_state_dict` takes a one-element vector for a scalar, as files from before torch 0.4 have no scalars.
/// FunASR's loader does not.
bool passesAsScalar(const Target& target, const Plan& plan)
{
    const auto isScopeMap = [](const Rule& rule) {
        return rule.enabled && std::holds_alternative<ScopeMapRule>(rule.action);
    };
    return target.expected->hasShape() && target.expected->shape().empty() && target.tensor->shape() == Shape{1} &&
           std::ranges::none_of(plan.rules, isScopeMap);
}

} // namespace

void judge(Target& target, size_t offers, const Plan& plan)
{
    const auto conclude = [&target](Status status, std::string reason = {}) {
        target.status = status;
        target.reason = std::move(reason);
    };
    if (offers == 0) {
        return conclude(Status::Missing);
    }
    if (offers > 1) {
        return conclude(Status::Conflict, fmt::format("{} tensors land on this key", offers));
    }
    if (const Presence presence = target.tensor->presence(); presence >= Presence::NotSaved) {
        return conclude(presence == Presence::NotSaved ? Status::Missing : Status::Unreadable, target.tensor->reason());
    }
    if (!target.expected || target.expected->admits(target.tensor->shape())) {
        return conclude(Status::Matched,
                        target.expected && !target.expected->hasShape() ? "its shape is unverified" : "");
    }
    if (!target.expected->hasShape()) {
        return conclude(Status::ShapeMismatch,
                        shapeText(target.tensor->shape()) + " in the checkpoint, and another in the model");
    }
    if (target.expected->dtype() == DType::Unknown && target.expected->shape().empty()) {
        return conclude(Status::Unreadable, "its shape in the model is not known: " + target.expected->reason());
    }
    if (passesAsScalar(target, plan)) {
        target.tensor = reshaped(target.tensor, {});
        return conclude(Status::Matched, "stored as a vector of one, which PyTorch loads into a scalar");
    }
    conclude(Status::ShapeMismatch,
             fmt::format("{} in the checkpoint, {} in the model", shapeText(target.tensor->shape()),
                         shapeText(target.expected->shape())));
}

void markKept(Target& target, size_t rule)
{
    target.status = Status::Excluded;
    target.rules.push_back(rule);
    target.reason = fmt::format("the model keeps its own values, by rule {}", rule + 1);
}

void markRemoved(SourceFate& fate, const Removal& removal, const Rules& rules)
{
    fate.dropped = removal.dropped;
    fate.status = removal.dropped ? Status::Excluded : Status::Unexpected;
    fate.rules = {removal.rule};
    const SourceRule* winner = sourceRuleOf(rules[removal.rule]);
    fate.reason = winner ? "overridden by " + winner->scope()
                         : fmt::format("{} by rule {}", removal.dropped ? "dropped" : "replaced", removal.rule + 1);
}

void markUnused(SourceFate& fate, const Recipe& tensor)
{
    fate.status = Status::Unexpected;
    fate.reason = tensor.presence() >= Presence::NotSaved ? tensor.reason() : std::string();
}

void blameRules(Plan& plan, const std::vector<Item>& items)
{
    const auto blame = [&plan](size_t rule, const auto& makeText) {
        if (std::string& problem = plan.outcomes[rule].problem; problem.empty()) {
            problem = makeText();
        }
    };
    const bool canLoseParts = std::ranges::any_of(plan.rules, changesTensors);
    ArenaSet<std::string_view> wanted(canLoseParts ? plan.targets.size() : 0);
    for (const Target& target : plan.targets) {
        if (canLoseParts) {
            wanted.insert(target.key);
        }
        if (target.status == Status::Conflict && target.sources.size() > 1 && !target.rules.empty()) {
            blame(std::ranges::max(target.rules), [&] {
                return fmt::format("'{}' and '{}' both land on '{}'", plan.sourceKey(target.sources.front()),
                                   plan.sourceKey(target.sources.back()), target.key);
            });
        }
    }
    for (const Item& item : canLoseParts ? std::span(items) : std::span<const Item>()) {
        // The source counts as matched for its other parts, so nothing else would show that this one is lost.
        const bool isLost = !wanted.contains(item.key) && !item.rules.empty() && !item.isCopy &&
                            (item.sources.empty() || !plan.sources[item.sources[0]].targets.empty());
        const auto maker = std::ranges::find_if(item.rules, [&](size_t rule) {
            return item.sources.empty() || std::holds_alternative<SplitRule>(plan.rules[rule].action);
        });
        if (isLost && maker != item.rules.end()) {
            blame(*maker, [&] { return fmt::format("it makes '{}', which the model has no key for", item.key); });
        }
    }
}

void countKeys(Plan& plan)
{
    struct Size {
        const Recipe* tensor = nullptr;
        int64_t elements = 0;
        Status status = Status::Missing;
        bool isShapeless = false;
    };
    std::vector<Size> sizes(plan.targets.size());
    parallelForMany(sizes.size(), [&](size_t index) {
        const Target& target = plan.targets[index];
        const bool hasShape = target.expected && target.expected->hasShape();
        const Tensor& tensor = hasShape ? target.expected : target.tensor;
        sizes[index] = {tensor.get(), tensor ? tensor->count() : 0, target.status, target.expected && !hasShape};
    });
    const int64_t elements =
        std::transform_reduce(sizes.begin(), sizes.end(), int64_t{0}, std::plus(), std::mem_fn(&Size::elements));
    const bool mayHaveTies =
        !plan.model || elements != plan.model->parameters() || std::ranges::any_of(sizes, &Size::isShapeless);

    plan.keys = plan.parameters = {};
    plan.unverified = 0;
    plan.countsParameters = true;
    // A tied tensor counts once, and loads if any of its names does.
    ArenaSet<const Recipe*> seen(mayHaveTies ? sizes.size() : 0);
    for (const bool matched : {true, false}) {
        for (const Size& size : sizes) {
            if ((size.status == Status::Matched) == matched) {
                plan.unverified += matched && size.isShapeless ? 1 : 0;
                plan.countsParameters = plan.countsParameters && (matched || !size.isShapeless);
                ++plan.keys[size.status];
                plan.parameters[size.status] += !mayHaveTies || seen.insert(size.tensor).second ? size.elements : 0;
            }
        }
    }
    for (const SourceFate& fate : plan.sources) {
        plan.keys[fate.status] += fate.targets.empty() ? 1 : 0;
    }
}

} // namespace ckptscope
