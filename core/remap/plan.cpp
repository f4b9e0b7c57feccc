#include "core/remap/plan.h"

#include "core/io/arena_map.h"
#include "core/io/parallel.h"
#include "core/remap/replan.h"
#include "core/remap/sources.h"
#include "core/tensor/key_index.h"
#include "core/tensor/transforms.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>

namespace ckptscope {
namespace {

/// The items that have one key.
class Offers {
public:
    void add(const Item& item)
    {
        // One source that reaches a key twice is no conflict.
        const auto isSame = [&item](const Item* other) {
            return other->sources == item.sources && other->tensor == item.tensor;
        };
        if (!m_first) {
            m_first = &item;
        } else if (std::ranges::none_of(items(), isSame)) {
            m_all.resize(std::max<size_t>(m_all.size(), 1), m_first);
            m_all.push_back(&item);
        }
    }

    std::span<const Item* const> items() const
    {
        return m_all.empty() ? std::span(&m_first, m_first ? 1 : 0) : std::span<const Item* const>(m_all);
    }

private:
    const Item* m_first = nullptr;
    /// Empty while there is only one.
    std::vector<const Item*> m_all;
};

struct ItemsByKey : ArenaMap<std::string_view, Offers> {
    explicit ItemsByKey(const std::vector<Item>& items) : ArenaTable(items.size())
    {
        for (const Item& item : items) {
            (*this)[item.key].add(item);
        }
    }
};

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

void judge(Target& target, std::span<const Item* const> offers, const Plan& plan)
{
    const auto conclude = [&target](Status status, std::string reason = {}) {
        target.status = status;
        target.reason = std::move(reason);
    };
    for (const Item* offer : offers) {
        target.sources.insert(target.sources.end(), offer->sources.begin(), offer->sources.end());
        target.rules.insert(target.rules.end(), offer->rules.begin(), offer->rules.end());
    }
    if (offers.empty()) {
        return conclude(Status::Missing);
    }
    if (offers.size() > 1) {
        return conclude(Status::Conflict, fmt::format("{} tensors land on this key", offers.size()));
    }
    target.tensor = offers[0]->tensor;
    target.stage = offers[0]->stage;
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

void addModelTargets(Plan& plan, const RuleResults& results)
{
    const std::vector<NamedTensor>& wanted = plan.model->weights();
    // For a large model each takes milliseconds, mostly to touch new memory.
    std::optional<KeyIndex> index;
    const std::array<std::function<void()>, 3> preparations{
        [&] { plan.targets.resize(wanted.size()); }, [&] { plan.sources.resize(plan.checkpoint->weights().size()); },
        [&] { index.emplace(wanted); }};
    parallelFor(preparations.size(), wanted.size() > itemsInPart ? defaultThreadCount() : 1,
                [&](size_t each, unsigned /*thread*/) { preparations.at(each)(); });

    std::vector<std::optional<size_t>> landings(results.items.size());
    parallelForMany(landings.size(), [&](size_t item) { landings[item] = index->find(results.items[item].key); });
    std::vector<Offers> offers(wanted.size());
    for (size_t item = 0; item < landings.size(); ++item) {
        if (landings[item]) {
            offers[*landings[item]].add(results.items[item]);
        }
    }
    for (const auto& [repeat, first] : index->repeats()) {
        offers[repeat] = offers[first];
    }

    parallelForMany(wanted.size(), [&](size_t each) {
        Target& target = plan.targets[each];
        target.key = wanted[each].key;
        target.expected = wanted[each].tensor;
        judge(target, offers[each].items(), plan);
        if (const std::optional<size_t> keptBy = results.keptBy[each]) {
            target.status = Status::Excluded;
            target.rules.push_back(*keptBy);
            target.reason = fmt::format("the model keeps its own values, by rule {}", *keptBy + 1);
        }
    });
    for (const auto& [repeat, first] : index->repeats()) {
        for (Target* twin : {&plan.targets[first], &plan.targets[repeat]}) {
            twin->status = Status::Conflict;
            twin->reason = "the model has this key more than once";
        }
    }
}

void addOutputTargets(Plan& plan, const RuleResults& results)
{
    ItemsByKey byKey(results.items);
    for (const Item& item : results.items) {
        if (const auto offers = byKey.extract(item.key)) {
            judge(plan.targets.emplace_back(Target{.key = item.key}), offers.mapped().items(), plan);
        }
    }
}

void traceSources(Plan& plan, const RuleResults& results)
{
    plan.sources.resize(plan.checkpoint->weights().size());
    std::vector<bool> inPlay(plan.sources.size());
    const bool hasRemovals = std::ranges::any_of(results.removals, &std::optional<Removal>::has_value);
    for (const Item& item : hasRemovals ? std::span(results.items) : std::span<const Item>()) {
        for (const size_t source : item.sources) {
            inPlay[source] = true;
        }
    }
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        const Target& target = plan.targets[index];
        for (const size_t source : target.sources) {
            SourceFate& fate = plan.sources[source];
            if (fate.targets.empty() || target.status > fate.status) {
                fate.status = target.status;
                fate.reason = target.reason;
            }
            fate.targets.push_back(index);
        }
    }
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        SourceFate& fate = plan.sources[source];
        const auto& removal = results.removals[source];
        fate.folded = results.folded[source];
        if (fate.targets.empty() && removal && !inPlay[source]) {
            fate.dropped = removal->dropped;
            fate.status = removal->dropped ? Status::Excluded : Status::Unexpected;
            fate.rules = {removal->rule};
            const SourceRule* winner = sourceRuleOf(plan.rules[removal->rule]);
            fate.reason =
                winner ? "overridden by " + winner->scope()
                       : fmt::format("{} by rule {}", removal->dropped ? "dropped" : "replaced", removal->rule + 1);
        } else if (const Tensor& tensor = plan.checkpoint->weights()[source].tensor;
                   fate.targets.empty() && tensor->presence() >= Presence::NotSaved) {
            fate.reason = tensor->reason();
        }
    }
}

/// Last, because it takes from the items what would otherwise be in memory twice.
void recordFinalKeys(Plan& plan, std::vector<Item> items)
{
    // Of the items that a source went into, the last counts.
    std::vector<const Item*> lastOf(plan.sources.size());
    for (const Item& item : items) {
        for (const size_t source : item.isCopy ? std::span<const size_t>() : item.sources) {
            lastOf[source] = &item;
        }
    }
    parallelForMany(items.size(), [&](size_t index) {
        Item item = std::move(items[index]);
        for (const size_t source : item.sources) {
            if (lastOf[source] != &items[index]) {
                continue;
            }
            SourceFate& fate = plan.sources[source];
            const bool isAlone = item.sources.size() == 1;
            fate.stage = isAlone ? std::exchange(item.stage, {}) : item.stage;
            fate.finalKey = isAlone ? std::exchange(item.key, {}) : item.key;
            fate.rules = isAlone ? std::exchange(item.rules, {}) : item.rules;
        }
    });
}

/// Extra state follows the same renames as the weights around it.
void matchExtraState(Plan& plan)
{
    const auto named = [](const Checkpoint& side) {
        std::vector<NamedTensor> entries;
        for (const ExtraState& entry : side.extraState()) {
            entries.push_back({entry.key, entry.tensor});
        }
        return entries;
    };
    const std::vector<NamedTensor> wanted = named(*plan.model);
    Rules renames = plan.rules;
    std::erase_if(renames, changesTensors);
    const RuleResults results = runRules(renames, named(*plan.checkpoint), &wanted);
    ItemsByKey byKey(results.items);
    for (size_t i = 0; i < wanted.size(); ++i) {
        const auto offers = byKey[wanted[i].key].items();
        plan.extraState.push_back(offers.size() == 1 && !results.keptBy[i] ? offers[0]->tensor : nullptr);
    }
}

/// What only the model shows about a rule: that it sends two tensors to one key, or a part of one to none.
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

} // namespace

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

bool Plan::hasProblems() const
{
    return keys.problems() > 0 || std::ranges::any_of(outcomes, &RuleOutcome::blocksExport);
}

std::vector<std::string> Plan::sourceKeys(const Target& target) const
{
    std::vector<std::string> names;
    std::ranges::transform(target.sources, std::back_inserter(names), [this](size_t i) { return sourceKey(i); });
    // A target's first source is its stored weight, but PyTorch lists a weight norm's gain before the direction.
    if (names.size() == 2 && std::ranges::any_of(target.rules, [this](size_t rule) {
            return kindName(rules[rule]) == "fold-weight-norm";
        })) {
        std::ranges::sort(names);
    }
    return names;
}

double Plan::loadedShare() const
{
    if (!countsParameters) {
        return static_cast<double>(keys[Status::Matched]) / static_cast<double>(targets.size());
    }
    const int64_t total = parameters.total();
    return total == 0 ? 0 : static_cast<double>(parameters[Status::Matched]) / static_cast<double>(total);
}

Plan makePlan(CheckpointPtr checkpoint, CheckpointPtr model, Rules rules)
{
    checkpoint = withSources(checkpoint, rules);
    Plan plan{std::move(checkpoint), std::move(model), std::move(rules)};
    RuleResults results =
        runRules(plan.rules, plan.checkpoint->weights(), plan.model ? &plan.model->weights() : nullptr,
                 {plan.checkpoint.get(), plan.model.get()});
    if (plan.model) {
        addModelTargets(plan, results);
        matchExtraState(plan);
    } else {
        addOutputTargets(plan, results);
    }
    traceSources(plan, results);
    plan.outcomes = std::move(results.outcomes);
    blameRules(plan, results.items);
    recordFinalKeys(plan, std::move(results.items));
    countKeys(plan);
    return plan;
}

Plan withRulesAdded(const Plan& plan, const Rules& added)
{
    Rules rules = plan.rules;
    rules.insert(rules.end(), added.begin(), added.end());
    return makePlan(plan.checkpoint, plan.model, std::move(rules));
}

} // namespace ckptscope
