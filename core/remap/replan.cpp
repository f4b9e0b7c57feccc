#include "core/remap/replan.h"

#include "core/io/parallel.h"
#include "core/remap/judging.h"
#include "core/remap/lean_plan.h"
#include "core/remap/pattern/segment_bits.h"
#include "core/remap/rules/working_set.h"

#include <algorithm>
#include <utility>

namespace ckptscope {
namespace {

class Replanner {
public:
    Replanner(Plan& plan, const KeyIndex& index, Rules rules)
        : m_plan(plan),
          m_index(index),
          m_moves(plan.sources.size()),
          m_keptBy(plan.targets.size(), nowhere),
          m_isStale(plan.targets.size())
    {
        for (size_t number = 0; number < rules.size(); ++number) {
            const Rule& rule = rules[number];
            // A rule that had a problem runs again, since the plan does not say on which keys.
            const bool isNew =
                number >= plan.rules.size() || plan.rules[number] != rule || !plan.outcomes[number].problem.empty();
            m_isKept.push_back(!isNew);
            if (const auto* map = rule.enabled ? std::get_if<MapRule>(&rule.action) : nullptr) {
                m_sourceSteps.push_back({number, compilePattern(map->syntax, map->from, map->to), isNew, bitsOf(*map)});
            } else if (const auto* drop = rule.enabled ? std::get_if<DropRule>(&rule.action) : nullptr) {
                m_sourceSteps.push_back({number, compilePattern(drop->syntax, drop->keys), isNew, {}, true});
            } else if (const auto* keep = rule.enabled ? std::get_if<KeepRule>(&rule.action) : nullptr) {
                m_keepSteps.push_back({number, compilePattern(keep->syntax, keep->keys)});
            }
        }
        for (const Step& step : m_sourceSteps) {
            m_firstNew = step.isNew ? std::min(m_firstNew, step.rule) : m_firstNew;
            m_endOfNew = step.isNew ? step.rule + 1 : m_endOfNew;
        }
        plan.outcomes.assign(rules.size(), {});
        plan.rules = std::move(rules);
    }

    void run()
    {
        followEach(m_plan.sources.size(), &Replanner::followSource);
        followEach(m_plan.targets.size(), &Replanner::followTarget);
        refeedTargets();
        blameRules(m_plan, {});
        countKeys(m_plan);
    }

private:
    static constexpr size_t nowhere = SIZE_MAX;

    struct Step {
        size_t rule = 0;
        std::unique_ptr<const Pattern> pattern;
        /// Whether the plan had another rule in its place.
        bool isNew = false;
        MapBits bits{};
        bool drops = false;
    };
    /// The target that a source fed, and the one that it feeds now.
    struct Move {
        size_t from = nowhere;
        size_t to = nowhere;
        bool isChanged = false;
    };
    /// What one thread keeps for its part of the keys.
    struct Part {
        std::vector<RuleOutcome> outcomes;
        std::vector<size_t> acted{};
    };

    bool isKept(size_t rule) const { return rule < m_isKept.size() && m_isKept[rule]; }

    void followEach(size_t count, void (Replanner::*follow)(size_t, Part&))
    {
        std::vector parts(partsOf(count), Part{std::vector<RuleOutcome>(m_plan.rules.size())});
        parallelForMany(count, [&](size_t key) { (this->*follow)(key, parts[key / itemsInPart]); });
        for (size_t rule = 0; rule < m_plan.rules.size(); ++rule) {
            RuleOutcome& total = m_plan.outcomes[rule];
            for (const Part& part : parts) {
                total.hits += part.outcomes[rule].hits;
                total.problem = total.problem.empty() ? part.outcomes[rule].problem : total.problem;
            }
        }
    }

    void followSource(size_t source, Part& part)
    {
        const SourceFate& was = m_plan.sources[source];
        m_moves[source].from = m_moves[source].to = was.targets.empty() ? nowhere : was.targets[0];
        // Until its name takes another course, the rules that are the same act on it as they did.
        const bool lostRule =
            was.dropped || !std::ranges::all_of(was.rules, [this](size_t rule) { return isKept(rule); });
        // A new rule most often comes after all that acted on a key, and so meets the name that it ended with.
        const bool hasLastName = !lostRule && (was.rules.empty() || was.rules.back() < m_firstNew);
        const std::string* key = hasLastName ? &*was.finalKey : &m_plan.sourceKey(source);
        std::string renamed;
        uint64_t bits = lostRule ? segmentBits(*key) : ~uint64_t{0};
        bool differs = lostRule;
        part.acted.clear();
        for (const Step& step : m_sourceSteps) {
            const bool isAsBefore = !differs && !step.isNew;
            if (isAsBefore ? std::ranges::find(was.rules, step.rule) == was.rules.end() : !step.bits.mayMatch(bits)) {
                continue;
            }
            RuleOutcome& outcome = part.outcomes[step.rule];
            if (step.drops && step.pattern->matches(*key)) {
                ++outcome.hits;
                return drop(source, step.rule);
            }
            // Otherwise no later rule needs the name that it gives.
            if (!isAsBefore || (!hasLastName && step.rule < m_endOfNew)) {
                auto next = step.drops ? std::nullopt : apply::rewritten(*step.pattern, *key, outcome);
                if (!next || *next == *key) {
                    continue;
                }
                key = &(renamed = std::move(*next));
                bits = differs ? bits | step.bits.added : segmentBits(*key);
                differs = differs || step.isNew;
            }
            ++outcome.hits;
            part.acted.push_back(step.rule);
        }
        if (differs) {
            rename(source, *key, part.acted);
        }
    }

    void drop(size_t source, size_t rule)
    {
        markRemoved(m_plan.sources[source] = {}, {rule, true}, m_plan.rules);
        m_moves[source] = {m_moves[source].from, nowhere, true};
    }

    void rename(size_t source, const std::string& key, const std::vector<size_t>& rules)
    {
        SourceFate& fate = m_plan.sources[source];
        fate.finalKey = key;
        fate.rules = rules;
        fate.dropped = false;
        fate.stage = nullptr;
        fate.targets.clear();
        const auto target = m_index.find(key);
        if (!target) {
            markUnused(fate, *m_plan.checkpoint->weights()[source].tensor);
        }
        m_moves[source] = {m_moves[source].from, target.value_or(nowhere), true};
    }

    void followTarget(size_t index, Part& part)
    {
        const Target& was = m_plan.targets[index];
        for (const Step& step : m_keepSteps) {
            if (step.pattern->matches(was.key)) {
                ++part.outcomes[step.rule].hits;
                m_keptBy[index] = std::min(m_keptBy[index], step.rule);
            }
        }
        m_isStale[index] = m_keptBy[index] == (was.status == Status::Excluded ? was.rules.back() : nowhere) ? 0 : 1;
    }

    void refeedTargets()
    {
        // Each target's sources as a linked list, in their order.
        std::vector<size_t> first(m_plan.targets.size(), nowhere);
        std::vector<size_t> next(m_moves.size(), nowhere);
        for (size_t source = m_moves.size(); source-- > 0;) {
            const auto& [from, to, isChanged] = m_moves[source];
            for (const size_t target : {from, to}) {
                if (isChanged && target != nowhere) {
                    m_isStale[target] = 1;
                }
            }
            next[source] = to == nowhere ? nowhere : std::exchange(first[to], source);
        }
        parallelForMany(first.size(), [&](size_t index) {
            if (m_isStale[index] != 0) {
                refeed(index, first[index], next);
            }
        });
    }

    void refeed(size_t index, size_t firstSource, const std::vector<size_t>& next)
    {
        Target& target = m_plan.targets[index];
        target.sources.clear();
        target.rules.clear();
        for (size_t source = firstSource; source != nowhere; source = next[source]) {
            const std::vector<size_t>& rules = m_plan.sources[source].rules;
            target.sources.push_back(source);
            target.rules.insert(target.rules.end(), rules.begin(), rules.end());
        }
        target.tensor = target.sources.size() == 1 ? m_plan.checkpoint->weights()[firstSource].tensor : nullptr;
        target.stage = nullptr;
        judge(target, target.sources.size(), m_plan);
        if (m_keptBy[index] != nowhere) {
            markKept(target, m_keptBy[index]);
        }
        for (const size_t source : target.sources) {
            SourceFate& fate = m_plan.sources[source];
            fate.status = target.status;
            fate.reason = target.reason;
            fate.targets.assign(1, index);
            fate.stage = nullptr;
        }
    }

    Plan& m_plan;
    const KeyIndex& m_index;
    std::vector<Step> m_sourceSteps;
    std::vector<Step> m_keepSteps;
    /// For each rule, whether the plan had the same in its place.
    std::vector<bool> m_isKept;
    /// The range of the new rules that act on sources.
    size_t m_firstNew = nowhere;
    size_t m_endOfNew = 0;
    std::vector<Move> m_moves;
    /// By target.
    std::vector<size_t> m_keptBy;
    std::vector<char> m_isStale;
};

} // namespace

ReusablePlan::ReusablePlan(const Plan& plan) : m_plan(plan), m_index(plan.model->weights())
{
    // Growing these during an edit would take longer than the rules do.
    constexpr size_t spareRules = 2;
    constexpr size_t spareLetters = 16;
    size_t mostRules = 0;
    for (SourceFate& fate : m_plan.sources) {
        mostRules = std::max(mostRules, fate.rules.size());
        fate.rules.reserve(fate.rules.size() + spareRules);
        fate.targets.reserve(1);
        if (fate.finalKey) {
            fate.finalKey->reserve(fate.finalKey->size() + spareLetters);
        }
    }
    for (Target& target : m_plan.targets) {
        target.rules.reserve(mostRules + spareRules);
        target.sources.reserve(1);
    }
}

Plan ReusablePlan::with(Rules rules)
{
    if (!m_plan.model->extraState().empty() || !m_index.repeats().empty() || !actKeyByKey(m_plan.rules) ||
        !actKeyByKey(rules)) {
        return makeLeanPlan(m_plan.checkpoint, m_plan.model, std::move(rules));
    }
    Replanner(m_plan, m_index, std::move(rules)).run();
    return std::move(m_plan);
}

} // namespace ckptscope
