// Rules take keys out of the running, which must not make what is left any surer.

#include "core/remap/lean_plan.h"
#include "core/remap/sources.h"
#include "core/suggest/pairing/investigation.h"
#include "core/suggest/pairing/steps.h"

#include <algorithm>

namespace ckptscope::suggest {
namespace {

/// Wrappers and spellings need no rivals to be out of the way, and a copy follows its original.
bool mayRestOnElimination(const Explanation& explanation)
{
    return explanation.confidence == Confidence::Certain && explanation.cause != Cause::Wrapper &&
           explanation.cause != Cause::Peft && explanation.cause != Cause::Spelling && !explanation.links().empty() &&
           !explanation.links()[0].isCopy;
}

std::set<size_t> savedSourcesOf(const Pairing& pairing, const Link& link)
{
    std::set<size_t> sources;
    for (const size_t item : link.items) {
        sources.insert(pairing.items()[item].sources.begin(), pairing.items()[item].sources.end());
    }
    return sources;
}

/// What the two sides say about each model key before any rule.
class FirstSight {
public:
    explicit FirstSight(const Pairing& pairing)
    {
        for (const Explanation& explanation : pairing.explanations()) {
            for (const Link& link : explanation.links()) {
                // Which copy or scope is meant is the user's to say, and rules say it.
                const bool isOpen = explanation.confidence != Confidence::Certain &&
                                    explanation.cause != Cause::SecondCopy && explanation.cause != Cause::MovedScope;
                for (const size_t target : link.targets) {
                    m_verdicts[target] = {isOpen, savedSourcesOf(pairing, link)};
                }
                m_isStructural = m_isStructural || explanation.cause == Cause::Renamed;
            }
        }
    }

    bool leavesOpen(size_t target, const std::set<size_t>& sources, Cause cause) const
    {
        const auto found = m_verdicts.find(target);
        if (found == m_verdicts.end()) { // if it could pair others, it has abstained here
            return m_isStructural && cause != Cause::MovedScope;
        }
        const auto& [isOpen, first] = found->second;
        return isOpen || (cause == Cause::Renamed && !std::ranges::includes(sources, first) &&
                          !std::ranges::includes(first, sources));
    }

private:
    std::unordered_map<size_t, std::pair<bool, std::set<size_t>>> m_verdicts;
    bool m_isStructural = false;
};

} // namespace

void doubtElimination(Pairing& pairing, const std::stop_token& stop)
{
    const Plan& plan = pairing.plan();
    Rules folding = plan.rules;
    std::erase_if(folding, [](const Rule& rule) {
        return !sourceRuleOf(rule) && !std::holds_alternative<MergeLoraRule>(rule.action) &&
               !std::holds_alternative<DequantizeRule>(rule.action);
    });
    if (folding.size() == plan.rules.size() || std::ranges::none_of(pairing.explanations(), mayRestOnElimination)) {
        return;
    }
    const Plan untouched = makeLeanPlan(plan.checkpoint, plan.model, std::move(folding));
    const FirstSight firstSight(pairWhatCorresponds(untouched, stop));
    std::vector<Explanation> doubted;
    std::set<size_t> targets;
    for (const Explanation& explanation : pairing.explanations()) {
        for (const Link& link : mayRestOnElimination(explanation) ? explanation.links() : std::span<const Link>()) {
            // A tensor that is in its place only needs its shape changed.
            if (pairing.items()[link.items[0]].key != pairing.targets()[link.targets[0]].key &&
                firstSight.leavesOpen(link.targets[0], savedSourcesOf(pairing, link), explanation.cause)) {
                targets.insert(link.targets[0]);
                doubted.push_back({explanation.cause,
                                   Confidence::Question,
                                   "These are paired only because your rules have placed the other candidates; their "
                                   "own names and shapes do not decide it, so check them against the code",
                                   {{explanation.options[0].fix, {link}}}});
            }
        }
    }
    pairing.withdraw([&targets](const Link& link) { return targets.contains(link.targets[0]); });
    for (Explanation& explanation : doubted) {
        pairing.add(std::move(explanation));
    }
}

} // namespace ckptscope::suggest
