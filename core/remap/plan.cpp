#include "core/remap/plan.h"

#include "core/io/arena_map.h"
#include "core/io/parallel.h"
#include "core/remap/judging.h"
#include "core/remap/lean_plan.h"
#include "core/remap/sources.h"
#include "core/tensor/key_index.h"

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

void judgeOffers(Target& target, std::span<const Item* const> offers, const Plan& plan)
{
    for (const Item* offer : offers) {
        target.sources.insert(target.sources.end(), offer->sources.begin(), offer->sources.end());
        target.rules.insert(target.rules.end(), offer->rules.begin(), offer->rules.end());
    }
    if (offers.size() == 1) {
        target.tensor = offers[0]->tensor;
        target.stage = offers[0]->stage;
    }
    judge(target, offers.size(), plan);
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
        judgeOffers(target, offers[each].items(), plan);
        if (const std::optional<size_t> keptBy = results.keptBy[each]) {
            markKept(target, *keptBy);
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
            judgeOffers(plan.targets.emplace_back(Target{.key = item.key}), offers.mapped().items(), plan);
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
            markRemoved(fate, *removal, plan.rules);
        } else if (fate.targets.empty()) {
            markUnused(fate, *plan.checkpoint->weights()[source].tensor);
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

Plan planBy(decltype(runRules)* run, CheckpointPtr checkpoint, CheckpointPtr model, Rules rules)
{
    checkpoint = withSources(checkpoint, rules);
    Plan plan{std::move(checkpoint), std::move(model), std::move(rules)};
    RuleResults results = run(plan.rules, plan.checkpoint->weights(), plan.model ? &plan.model->weights() : nullptr,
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

} // namespace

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
    return planBy(runRules, std::move(checkpoint), std::move(model), std::move(rules));
}

Plan makeLeanPlan(CheckpointPtr checkpoint, CheckpointPtr model, Rules rules)
{
    const auto run = actKeyByKey(rules) ? runWithoutStages : runRules;
    return planBy(run, std::move(checkpoint), std::move(model), std::move(rules));
}

Plan withRulesAdded(const Plan& plan, const Rules& added)
{
    Rules rules = plan.rules;
    rules.insert(rules.end(), added.begin(), added.end());
    return makePlan(plan.checkpoint, plan.model, std::move(rules));
}

} // namespace ckptscope
