#include "core/learn/solver.h"

#include "core/learn/small_tensors.h"

#include <algorithm>
#include <numeric>

namespace ckptscope::learn {
namespace {

class Solver {
public:
    Solver(Example& example, Ledger::NameGuess names, Work work, Learning learning)
        : m_example(example), m_ledger(example, std::move(names)), m_work(std::move(work)), m_learning(learning)
    {
    }

    Solutions run()
    {
        const Side& to = m_example.to;
        const auto isMatrix = [&to](size_t target) { return withoutOnes(to.shape(target)).size() > 1; };
        const bool hasMatrices = std::ranges::any_of(openTargets(), isMatrix);
        const auto searchAll = [&](bool matrices, Search::Effort effort) {
            m_search.forgetFailures();
            forEachOpen([&](size_t target) {
                const auto following = matrices ? std::nullopt : followModule(m_example, m_ledger, target);
                const bool isProven = following && following->first().agreement.isEvidence();
                const bool isMeant = (isMatrix(target) || !hasMatrices) == matrices && !m_example.to.isUniform(target);
                return isProven ? following : isMeant ? m_search.solve(target, effort) : std::nullopt;
            });
        };
        searchAll(true, {.movesRows = false});
        // A part in the middle of a tensor may be found only once its neighbours have been.
        for (size_t open = to.size() + 1; open > openTargets().size();) {
            open = openTargets().size();
            searchAll(true, {});
        }
        if (!areRelated()) {
            return {};
        }
        searchAll(false, {.movesRows = false, .onlyExact = true});
        const auto follow = [this](size_t target) { return followModule(m_example, m_ledger, target); };
        forEachOpen(follow);
        if (m_ledger.isFineTuned()) {
            std::vector<size_t> vectors = openTargets();
            std::erase_if(vectors, isMatrix);
            settleByVote(m_example, m_ledger, m_search, vectors);
        }
        searchAll(false, {.onlyExact = !m_ledger.isFineTuned()});
        forEachOpen([&](size_t target) {
            auto solution = follow(target);
            return solution || m_learning == Learning::LayoutOnly ? solution
                                                                  : chooseByName(m_example, m_ledger, m_search, target);
        });
        if (m_learning == Learning::WholePort) {
            forEachOpen([this](size_t target) { return asConstant(m_example, m_ledger, target); });
        }
        return m_ledger.solutions();
    }

private:
    /// A module's weight comes before its other tensors, which follow it.
    std::vector<size_t> openTargets() const
    {
        std::vector<size_t> targets(m_example.to.size());
        std::iota(targets.begin(), targets.end(), 0);
        std::erase_if(targets, [this](size_t target) {
            return m_ledger.solutions()[target] || m_example.to.tensor(target).count() == 0;
        });
        std::ranges::stable_partition(targets,
                                      [this](size_t target) { return m_example.to.roleOf(target) == "weight"; });
        return targets;
    }

    void forEachOpen(const std::function<std::optional<Solution>(size_t)>& solve)
    {
        for (const size_t target : openTargets()) {
            m_work.report(static_cast<double>(m_solved) / static_cast<double>(m_example.to.size()));
            if (auto solution = solve(target)) {
                m_ledger.settle(target, std::move(*solution));
                ++m_solved;
            }
        }
    }

    /// Unrelated models may still share a table that is computed, such as sinusoidal positions.
    bool areRelated() const
    {
        const auto elementsOf = [](const Side& side) {
            int64_t count = 0;
            for (size_t tensor = 0; tensor < side.size(); ++tensor) {
                count += side.tensor(tensor).count();
            }
            return count;
        };
        int64_t solved = 0;
        std::set<size_t> families;
        for (size_t target = 0; target < m_example.to.size(); ++target) {
            if (m_ledger.solutions()[target]) {
                solved += m_example.to.tensor(target).count();
                families.insert(m_example.to.familyId(target));
            }
        }
        constexpr size_t tellingFamilies = 4;
        return families.size() >= tellingFamilies ||
               (solved > 0 && solved * 3 >= std::min(elementsOf(m_example.from), elementsOf(m_example.to)));
    }

    Example& m_example;
    Ledger m_ledger;
    Work m_work;
    Learning m_learning;
    Search m_search{m_example, m_ledger, m_learning == Learning::WholePort};
    size_t m_solved = 0;
};

} // namespace

Solutions solveAll(Example& example, Ledger::NameGuess names, Work work, Learning learning)
{
    return Solver(example, std::move(names), std::move(work), learning).run();
}

} // namespace ckptscope::learn
