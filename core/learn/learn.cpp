#include "core/learn/learn.h"

#include "core/io/error.h"
#include "core/learn/folds.h"
#include "core/learn/solver.h"
#include "core/learn/writing.h"
#include "core/remap/companions.h"
#include "core/suggest/pairing/investigation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace ckptscope {
namespace {

using namespace learn;

std::vector<NamedTensor> tensorsAfter(const Plan& start, const Rules& rules)
{
    std::vector<NamedTensor> tensors;
    for (Item& item : runRules(rules, start.checkpoint->weights(), &start.model->weights(),
                               {start.checkpoint.get(), start.model.get()})
                          .items) {
        tensors.push_back({std::move(item.key), std::move(item.tensor)});
    }
    return tensors;
}

class Learner {
public:
    Learner(const Plan& start, const ValueOptions& options, Learning learning)
        : m_start(start), m_options(options), m_learning(learning), m_rules(start.rules)
    {
        std::vector<NamedTensor> targets = start.model->weights();
        const auto add = [this](const Rules& more) {
            m_rules.insert(m_rules.end(), more.begin(), more.end());
            m_sources = tensorsAfter(m_start, m_rules);
        };
        add({});
        m_unfoldings = takeOutWeightNorms(m_sources, targets);
        add(companionFolds(m_sources, start.model->weights()));
        m_example.emplace(Side(m_sources), Side(std::move(targets)));
        Rules computing = batchNormFolds(m_example->from, m_example->to);
        std::ranges::move(interpolations(m_example->from, m_example->to), std::back_inserter(computing));
        if (!computing.empty()) {
            add(computing);
            m_example->from = Side(m_sources);
        }
    }

    Lesson run()
    {
        const double searchShare = m_options.thorough ? 0.05 : 0.7;
        m_solutions = solveAll(
            *m_example, [this](size_t target) { return namedSourceOf(target); }, m_options.work.stage(0, searchShare),
            m_learning);
        if (m_solutions.empty()) {
            return {m_start, KeyChecks(m_start.targets.size(), {.why = "nothing was found that gives its values"})};
        }
        dismissUnfit();
        pairEmptyTensors();
        // No rule stays that the check has shown to be wrong.
        std::map<std::string, KeyCheck> refuted;
        for (;;) {
            Lesson lesson{makePlan(m_start.checkpoint, m_start.model, written()), {}, true};
            lesson.checks = checkValues(lesson.plan, {m_options.thorough, m_options.work.stage(searchShare, 1)});
            const size_t before = refuted.size();
            for (size_t index = 0; index < lesson.checks.size(); ++index) {
                const std::string& key = lesson.plan.targets[index].key;
                KeyCheck& check = lesson.checks[index];
                const auto target = m_example->to.find(key);
                if (target && m_solutions[*target]) {
                    qualify(*m_solutions[*target], lesson.plan.targets[index], check);
                    if (check.support == Support::Unexplained) {
                        refuted.emplace(key, check);
                        m_solutions[*target].reset();
                    }
                } else if (refuted.contains(key)) {
                    check = refuted[key];
                }
            }
            if (refuted.size() == before) {
                return lesson;
            }
        }
    }

private:
    std::optional<size_t> namedSourceOf(size_t target)
    {
        if (!m_named) {
            const Plan plan = makePlan(m_start.checkpoint, m_start.model, m_rules);
            const suggest::Pairing pairing = suggest::pairWhatCorresponds(plan, m_options.work.stop);
            m_named.emplace();
            for (size_t index = 0; index < pairing.targets().size(); ++index) {
                if (const auto item = pairing.itemOf(index)) {
                    m_named->emplace(pairing.targets()[index].key, pairing.items()[*item].key);
                }
            }
        }
        const auto found = m_named->find(m_example->to.key(target));
        return found == m_named->end() ? std::nullopt : m_example->from.find(found->second);
    }

    template <typename Visit>
    static void forEachPart(const Solution& solution, Visit visit)
    {
        for (const Tiling& tiling : solution.slices) {
            std::ranges::for_each(tiling.parts, visit);
        }
    }

    /// Takes back what values cannot settle.
    void dismissUnfit()
    {
        std::set<std::string_view> used;
        std::map<Slice, std::set<int64_t>> cuts;
        for (const auto& solution : m_solutions) {
            forEachPart(solution.value_or(Solution()), [&](const Fit& fit) {
                used.insert(m_example->from.key(fit.source.slice.tensor));
                cuts[fit.source.slice].insert(fit.from.start);
            });
        }
        // A merged adapter or a scale looks like fine-tuning, so closeness proves nothing while one is left over.
        std::set<std::string_view> incomplete;
        const Companions companions(m_sources);
        for (const auto& [index, companion] : companions.all()) {
            if (companion.isNeeded() && companion.weight && !used.contains(m_sources[index].key)) {
                incomplete.insert(m_sources[*companion.weight].key);
            }
        }
        for (auto& solution : m_solutions) {
            bool isUnfit = false;
            forEachPart(solution.value_or(Solution()), [&](const Fit& fit) {
                // Whether added tokens may go is for the user to say.
                const bool isResized =
                    solution->slices[0].padding || (!fit.takesAll() && cuts[fit.source.slice].size() == 1);
                isUnfit = isUnfit || (m_learning == Learning::LayoutOnly && isResized) ||
                          (fit.agreement.likeness != Likeness::Exact &&
                           incomplete.contains(m_example->from.key(fit.source.slice.tensor)));
            });
            solution = isUnfit ? std::nullopt : std::move(solution);
        }
    }

    void pairEmptyTensors()
    {
        for (size_t target = 0; target < m_solutions.size(); ++target) {
            const auto source = m_example->to.tensor(target).count() > 0 ? std::nullopt : namedSourceOf(target);
            if (source && m_example->from.shape(*source) == m_example->to.shape(target)) {
                const Fit fit{RowView::flat(m_example->from, {*source}), RowView::flat(m_example->to, {target})};
                m_solutions[target] = Solution{.slices = {{{fit}}}, .isByName = true};
            }
        }
    }

    Rules written()
    {
        Keys keys;
        std::ranges::transform(m_sources, std::back_inserter(keys), &NamedTensor::key);
        Script script(keys);
        // A source that is left over may be where an unexplained key comes from.
        const bool dropsTheRest =
            m_learning == Learning::WholePort && std::ranges::all_of(m_solutions, &std::optional<Solution>::has_value);
        writeSolutions(*m_example, m_solutions, {m_start.model.get(), m_start.checkpoint.get()}, dropsTheRest, script);
        std::vector<KeyStep> unfoldings = m_unfoldings;
        std::erase_if(unfoldings, [&script](const KeyStep& step) { return !script.has(step.from[0]); });
        script.addRound(unfoldings);
        Rules rules = m_rules;
        rules.insert(rules.end(), script.rules().begin(), script.rules().end());
        return rules;
    }

    /// Adds what the search knows to what a key's values show by themselves.
    static void qualify(const Solution& solution, const Target& target, KeyCheck& check)
    {
        Likeness worst = Likeness::Exact;
        forEachPart(solution, [&](const Fit& fit) { worst = std::max(worst, fit.agreement.likeness); });
        const bool isVector = target.status == Status::Matched && withoutOnes(target.tensor->shape()).size() <= 1;
        const bool hasDrifted =
            worst == Likeness::Drifted || (worst == Likeness::Close && check.distance && *check.distance < 1);
        if (check.support == Support::Unexplained && isVector && hasDrifted) {
            check = {Support::NameOnly, check.distance, "fine-tuning has moved it too far for its values to tell"};
        } else if (check.isProven() && solution.isByName && worst == Likeness::Exact) {
            check = {Support::NameOnly, check.distance, "other tensors have the same values"};
        }
    }

    const Plan& m_start;
    const ValueOptions& m_options;
    Learning m_learning;
    /// The start's, and the folds.
    Rules m_rules;
    std::vector<NamedTensor> m_sources;
    std::vector<KeyStep> m_unfoldings;
    std::optional<Example> m_example;
    std::optional<std::map<std::string, std::string>> m_named;
    Solutions m_solutions;
};

} // namespace

int64_t Lesson::count(Support support) const
{
    return std::ranges::count(checks, support, &KeyCheck::support);
}

std::string Lesson::countsText() const
{
    std::vector<std::string> counts;
    for (const Support support : allSupports) {
        if (count(support) > 0) {
            counts.push_back(fmt::format("{} {}", count(support), labelOf(support)));
        }
    }
    return fmt::format("{}", fmt::join(counts, ", "));
}

Lesson learnRules(const Plan& start, const ValueOptions& options, Learning learning)
{
    for (const CheckpointPtr& side : {start.checkpoint, start.model}) {
        if (!side->hasValues()) {
            throw Error(ErrorKind::BadArgument, side->path(),
                        "it has names and shapes but no values, so nothing can be learnt from it",
                        "Give the weights themselves, in each of the two layouts");
        }
    }
    return Learner(start, options, learning).run();
}

} // namespace ckptscope
