#include "core/remap/replan.h"

#include "core/io/parallel.h"
#include "core/remap/pattern/last_numbers.h"
#include "core/remap/rules/working_set.h"
#include "core/tensor/key_index.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <utility>

namespace ckptscope {
namespace {

/// Whether what it does to one key depends on no other.
bool actsKeyByKey(const Rule& rule)
{
    const auto* drop = std::get_if<DropRule>(&rule.action);
    const auto* keep = std::get_if<KeepRule>(&rule.action);
    return !rule.enabled || apply::onlyMoves(rule) ||
           (rule.source.empty() && ((drop && !countsFromEnd(drop->keys)) || (keep && !countsFromEnd(keep->keys))));
}

/// Finds the keys that fare differently, by running the rules on the names alone. Those keys then go through makePlan
/// as two small checkpoints, so that there is only one account of what rules mean.
class Replanner {
public:
    Replanner(Plan& plan, const Rules& rules) : m_plan(plan), m_rules(rules), m_hits(rules.size())
    {
        for (size_t index = 0; index < rules.size(); ++index) {
            const Rule& rule = rules[index];
            const bool isNew = index >= plan.rules.size() || plan.rules[index] != rule;
            m_isKept.push_back(!isNew);
            m_endOfNew =
                isNew && rule.enabled && !std::holds_alternative<KeepRule>(rule.action) ? index + 1 : m_endOfNew;
            if (const auto* map = rule.enabled ? std::get_if<MapRule>(&rule.action) : nullptr) {
                m_sourceSteps.push_back({index, compilePattern(map->syntax, map->from, map->to), isNew});
            } else if (const auto* drop = rule.enabled ? std::get_if<DropRule>(&rule.action) : nullptr) {
                m_sourceSteps.push_back({index, compilePattern(drop->syntax, drop->keys), isNew, true});
            } else if (const auto* keep = rule.enabled ? std::get_if<KeepRule>(&rule.action) : nullptr) {
                m_keepSteps.push_back({index, compilePattern(keep->syntax, keep->keys), isNew});
            }
        }
    }

    /// Returns false, with the plan unchanged, if so much differs that starting afresh is quicker.
    bool run()
    {
        const auto isKeep = [](const Rule& rule) { return std::holds_alternative<KeepRule>(rule.action); };
        const bool hasKeeps = !m_keepSteps.empty() || std::ranges::any_of(m_plan.rules, isKeep);
        const std::vector<size_t> sources = search(m_plan.sources.size(), &Replanner::followSource);
        const std::vector<size_t> targets = search(hasKeeps ? m_plan.targets.size() : 0, &Replanner::followTarget);
        if (hasTooMany()) {
            return false;
        }
        std::set<size_t> allSources(sources.begin(), sources.end());
        std::set<size_t> allTargets(targets.begin(), targets.end());
        const KeyIndex index(m_plan.model->weights());
        const Plan landed = makePlan(partOf(*m_plan.checkpoint, sources), nullptr, m_rules);
        for (const Target& result : landed.targets) {
            if (const auto target = index.find(result.key)) {
                allTargets.insert(*target);
            }
        }
        for (const size_t source : sources) {
            allTargets.insert(m_plan.sources[source].targets.begin(), m_plan.sources[source].targets.end());
        }
        for (const size_t target : allTargets) { // a newcomer may clash with what feeds it now
            allSources.insert(m_plan.targets[target].sources.begin(), m_plan.targets[target].sources.end());
        }
        splice({allSources.begin(), allSources.end()}, {allTargets.begin(), allTargets.end()});
        return true;
    }

private:
    struct Step {
        size_t rule = 0;
        std::unique_ptr<const Pattern> pattern;
        /// Whether the plan has another rule in its place.
        bool isNew = false;
        bool drops = false;
    };
    /// What one thread has found in its part of the keys.
    struct Part {
        std::vector<RuleOutcome> outcomes;
        std::vector<size_t> changed{};
        /// The first few keys of each rule, which its outcome shows as examples.
        std::vector<std::vector<size_t>> examples = std::vector<std::vector<size_t>>(outcomes.size());
        std::vector<size_t> acted{};

        void note(size_t rule, size_t key)
        {
            if (std::cmp_less(outcomes[rule].hits++, apply::mostExamples)) {
                examples[rule].push_back(key);
            }
        }
    };

    bool isKept(size_t rule) const { return rule < m_isKept.size() && m_isKept[rule]; }

    bool hasTooMany() const { return m_changes > std::max<size_t>(m_plan.sources.size() / 8, itemsInPart); }

    /// The keys that differ, and the examples, in their order.
    std::vector<size_t> search(size_t count, bool (Replanner::*differs)(size_t, Part&) const)
    {
        std::vector parts(partsOf(count), Part{std::vector<RuleOutcome>(m_rules.size())});
        parallelForMany(count, [&](size_t key) {
            if (Part& part = parts[key / itemsInPart]; !hasTooMany() && (this->*differs)(key, part)) {
                part.changed.push_back(key);
                ++m_changes;
            }
        });
        std::set<size_t> found;
        for (const Part& part : hasTooMany() ? std::span<Part>() : std::span(parts)) {
            found.insert(part.changed.begin(), part.changed.end());
            for (size_t rule = 0; rule < m_rules.size(); ++rule) {
                if (std::cmp_less(m_hits[rule], apply::mostExamples)) {
                    found.insert(part.examples[rule].begin(), part.examples[rule].end());
                }
                m_hits[rule] += part.outcomes[rule].hits;
            }
        }
        return {found.begin(), found.end()};
    }

    bool followSource(size_t source, Part& part) const
    {
        const SourceFate& was = m_plan.sources[source];
        std::optional<std::string> renamed;
        bool meetsNewRule = false;
        // Until its name takes another course, the rules that are the same act on it as they did.
        const bool lostRule =
            was.dropped || std::ranges::any_of(was.rules, [this](size_t rule) { return !isKept(rule); });
        // A new rule most often comes after all that acted on a key, and so meets the name that it ended with.
        const auto firstNew = std::ranges::find_if(m_sourceSteps, &Step::isNew);
        const bool hasLastName =
            !lostRule && (firstNew == m_sourceSteps.end() || was.rules.empty() || was.rules.back() < firstNew->rule);
        part.acted.clear();
        for (const Step& step : m_sourceSteps) {
            const bool isAsBefore = !lostRule && !meetsNewRule && !step.isNew;
            if (isAsBefore && std::ranges::find(was.rules, step.rule) == was.rules.end()) {
                continue;
            }
            if (isAsBefore && (hasLastName || step.rule >= m_endOfNew)) { // no later rule needs the name that it gives
                part.note(step.rule, source);
                part.acted.push_back(step.rule);
                continue;
            }
            const std::string& key = renamed ? *renamed : hasLastName ? *was.finalKey : m_plan.sourceKey(source);
            if (step.drops && step.pattern->matches(key)) {
                part.note(step.rule, source);
                return !was.dropped || was.rules[0] != step.rule;
            }
            RuleOutcome& outcome = part.outcomes[step.rule];
            if (auto next = step.drops ? std::nullopt : apply::rewritten(*step.pattern, key, outcome);
                next && *next != key) {
                renamed = std::move(next);
                meetsNewRule = meetsNewRule || step.isNew;
                part.note(step.rule, source);
                part.acted.push_back(step.rule);
            } else if (!outcome.problem.empty()) { // so that it is reported
                outcome.problem.clear();
                meetsNewRule = true;
            }
        }
        return meetsNewRule || was.dropped || was.rules != part.acted;
    }

    bool followTarget(size_t index, Part& part) const
    {
        const Target& was = m_plan.targets[index];
        std::optional<size_t> keptBy;
        for (const Step& step : m_keepSteps) {
            if (step.pattern->matches(was.key)) {
                part.note(step.rule, index);
                keptBy = keptBy.value_or(step.rule);
            }
        }
        return keptBy != (was.status == Status::Excluded ? std::optional(was.rules.back()) : std::nullopt);
    }

    static CheckpointPtr partOf(const Checkpoint& whole, const std::vector<size_t>& indices)
    {
        auto contents = std::make_shared<Contents>(Contents{.tree = dictNode(), .weightsRoot = ""});
        for (const size_t index : indices) {
            contents->tree.children.push_back(tensorNode(whole.weights()[index].key, whole.weights()[index].tensor));
        }
        return std::make_shared<Checkpoint>(std::move(contents), std::nullopt);
    }

    void splice(const std::vector<size_t>& sources, const std::vector<size_t>& targets)
    {
        Plan part = makePlan(partOf(*m_plan.checkpoint, sources), partOf(*m_plan.model, targets), m_rules);
        for (size_t index = 0; index < sources.size(); ++index) {
            SourceFate& fate = m_plan.sources[sources[index]] = std::move(part.sources[index]);
            std::ranges::for_each(fate.targets, [&targets](size_t& target) { target = targets[target]; });
        }
        for (size_t index = 0; index < targets.size(); ++index) {
            Target& target = m_plan.targets[targets[index]] = std::move(part.targets[index]);
            std::ranges::for_each(target.sources, [&sources](size_t& source) { source = sources[source]; });
        }
        m_plan.rules = std::move(part.rules);
        m_plan.outcomes = std::move(part.outcomes);
        for (size_t rule = 0; rule < m_hits.size(); ++rule) {
            m_plan.outcomes[rule].hits = m_hits[rule];
        }
        countKeys(m_plan);
    }

    Plan& m_plan;
    const Rules& m_rules;
    std::vector<Step> m_sourceSteps;
    std::vector<Step> m_keepSteps;
    /// For each rule, whether the plan has the same in its place; and one past the last new one that acts on sources.
    std::vector<bool> m_isKept;
    size_t m_endOfNew = 0;
    std::vector<int64_t> m_hits;
    std::atomic<size_t> m_changes = 0;
};

/// What is blamed on a rule would have to be carried over to its new outcome.
bool hasTrouble(const Plan& plan)
{
    return !std::ranges::all_of(plan.outcomes, &std::string::empty, &RuleOutcome::problem) ||
           std::ranges::any_of(plan.targets, [](const Target& target) {
               return target.status == Status::Conflict || target.sources.size() > 1;
           });
}

} // namespace

Plan replan(Plan& plan, Rules rules)
{
    const bool isSimple = plan.model && plan.model->extraState().empty() &&
                          std::ranges::all_of(plan.rules, actsKeyByKey) && std::ranges::all_of(rules, actsKeyByKey) &&
                          !hasTrouble(plan);
    return isSimple && Replanner(plan, rules).run() ? std::move(plan)
                                                    : makePlan(plan.checkpoint, plan.model, std::move(rules));
}

} // namespace ckptscope
