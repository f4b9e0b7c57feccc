#include "core/suggest/sample/shortcut.h"

#include "core/io/parallel.h"
#include "core/remap/rule_json.h"
#include "core/suggest/answers.h"

#include <re2/re2.h>

#include <algorithm>

namespace ckptscope::suggest {
namespace {

/// More than are ever taken for the parts of one fused tensor.
constexpr size_t fewestMembers = 5;

/// Another root would be weighed against a sample of this one.
bool hasRivalRoots(const Checkpoint& checkpoint)
{
    return std::ranges::any_of(checkpoint.rootCandidates(), [&checkpoint](const RootCandidate& other) {
        return !isWithin(other.path, checkpoint.root()) && !isWithin(checkpoint.root(), other.path);
    });
}

/// Whether its texts have a number other than one such as w1's, and so could tell the members of a list apart.
bool namesAMember(const Json& field)
{
    static const RE2 number(R"((^|[^A-Za-z0-9])[0-9]|\?)");
    return field.is_structured() ? std::ranges::any_of(field, namesAMember)
                                 : field.is_string() && RE2::PartialMatch(field.get<std::string>(), number);
}

bool areSameFixes(const Fix& first, const Fix& second)
{
    return first.label == second.label && first.rules == second.rules && first.position == second.position &&
           first.root == second.root && first.needsEditing == second.needsEditing;
}

bool areSameFindings(const Finding& first, const Finding& second)
{
    return first.cause == second.cause && first.confidence == second.confidence && first.why == second.why &&
           first.targets == second.targets && first.sources == second.sources && first.pairs == second.pairs &&
           first.blamedRule == second.blamedRule && std::ranges::equal(first.fixes, second.fixes, areSameFixes);
}

} // namespace

Shortcut::Shortcut(const Plan& plan) : m_plan(plan), m_members(fewestMembers)
{
    if (!plan.model || !plan.checkpoint->added().empty() || hasRivalRoots(*plan.checkpoint)) {
        return;
    }
    parallelFor(2, defaultThreadCount(), [&](size_t side, unsigned /*thread*/) {
        (side == 0 ? m_sources : m_targets) = LongLists::of(side == 0 ? *plan.checkpoint : *plan.model);
    });
    if (!m_sources || !m_targets || m_sources->length() != m_targets->length()) {
        return;
    }
    // Lists of one length are rivals, which a shortened list must not become.
    const auto isTaken = [this](size_t members) {
        return m_sources->hasListOf(members) || m_targets->hasListOf(members);
    };
    while (isTaken(m_members) || isTaken(m_members + 1)) {
        ++m_members;
    }
    if (2 * m_members + 1 >= m_targets->length()) {
        return;
    }
    std::array<std::optional<Sample>, 2> samples;
    parallelFor(2, defaultThreadCount(), [&](size_t each, unsigned /*thread*/) {
        samples.at(each).emplace(plan, *m_sources, *m_targets, m_members + each);
    });
    if (samples[0]->isFaithful() && samples[1]->isFaithful()) {
        m_samples.push_back(std::move(*samples[0]));
        m_samples.push_back(std::move(*samples[1]));
    }
}

std::optional<Diagnosis> Shortcut::explanations(const std::function<Diagnosis(const Plan&)>& explain) const
{
    if (m_samples.empty() || !std::ranges::all_of(m_samples, &Sample::hasOrderOfWhole)) {
        return std::nullopt;
    }
    auto diagnosis = widened(ofBothSamples(explain));
    return diagnosis && pairsTheLists(*diagnosis) ? std::move(diagnosis) : std::nullopt;
}

std::optional<std::vector<Finding>>
Shortcut::questions(const std::function<std::vector<Finding>(const Plan&)>& ask) const
{
    if (m_samples.empty()) {
        return std::nullopt;
    }
    auto asked = widened(ofBothSamples([&ask](const Plan& sample) { return Diagnosis{ask(sample)}; }));
    return asked ? std::optional(std::move(asked->findings)) : std::nullopt;
}

Shortcut::Both Shortcut::ofBothSamples(const std::function<Diagnosis(const Plan&)>& work) const
{
    Both both;
    parallelFor(2, defaultThreadCount(),
                [&](size_t each, unsigned /*thread*/) { both.at(each) = work(m_samples[each].plan()); });
    return both;
}

std::optional<Diagnosis> Shortcut::widened(const Both& both) const
{
    const auto& [first, second] = both;
    if (first.findings.size() != second.findings.size() ||
        first.allCertain.has_value() != second.allCertain.has_value()) {
        return std::nullopt;
    }
    Diagnosis whole;
    for (size_t index = 0; index < first.findings.size(); ++index) {
        auto finding = m_samples[0].widened(first.findings[index]);
        const auto twin = m_samples[1].widened(second.findings[index]);
        if (!finding || !twin || !areSameFindings(*finding, *twin)) {
            return std::nullopt;
        }
        for (size_t number = 0; number < finding->fixes.size(); ++number) {
            Fix& fix = finding->fixes[number];
            if (fix.root || (isRunnable(fix) && !holdsForWhole(fix.appliedTo(m_plan.rules)))) {
                return std::nullopt;
            }
            fix.effect = extrapolated(fix.effect, twin->fixes[number].effect);
        }
        whole.findings.push_back(std::move(*finding));
    }
    if (const auto& together = first.allCertain) {
        if (together->rules != second.allCertain->rules || !holdsForWhole(together->rules)) {
            return std::nullopt;
        }
        whole.allCertain = {together->rules, extrapolated(together->effect, second.allCertain->effect)};
    }
    parallelFor(whole.findings.size(), defaultThreadCount(),
                [&](size_t index, unsigned /*thread*/) { describeKeys(m_plan, whole.findings[index]); });
    return whole;
}

/// Whether two models are related goes by the share that is paired, in which a sample's lists weigh too little. And
/// members without a partner might be the parts of one stacked tensor, which only their true number shows.
bool Shortcut::pairsTheLists(const Diagnosis& diagnosis) const
{
    std::vector<bool> isPairedSource(m_plan.sources.size());
    std::vector<bool> isPairedTarget(m_plan.targets.size());
    for (const Finding& finding : diagnosis.findings) {
        for (const auto& [target, sources] : finding.pairs) {
            isPairedTarget[target] = true;
            std::ranges::for_each(sources, [&isPairedSource](size_t source) { isPairedSource[source] = true; });
        }
    }
    bool hasFreeTargets = false;
    for (size_t target = 0; target < isPairedTarget.size(); ++target) {
        if (!isPairedTarget[target] && isProblem(m_plan.targets[target].status)) {
            if (m_targets->memberOf(target)) {
                return false;
            }
            hasFreeTargets = true;
        }
    }
    for (size_t source = 0; source < isPairedSource.size() && hasFreeTargets; ++source) {
        if (!isPairedSource[source] && isProblem(m_plan.sources[source].status) && m_sources->memberOf(source)) {
            return false;
        }
    }
    return true;
}

/// Rules that name no number treat all members alike. Others are run on the whole.
bool Shortcut::holdsForWhole(const Rules& rules) const
{
    const auto namesOne = [](Rule rule) {
        rule.note.clear();
        return namesAMember(ruleJson(rule));
    };
    return std::none_of(std::ranges::mismatch(rules, m_plan.rules).in1, rules.end(), namesOne) ||
           m_samples[0].staysFaithful(rules);
}

/// Each further member adds what the second sample's last one does.
Effect Shortcut::extrapolated(const Effect& first, const Effect& second) const
{
    Effect whole = first;
    for (const auto count : {&Effect::fixed, &Effect::placed, &Effect::broken, &Effect::replaced, &Effect::mismatched,
                             &Effect::blocked, &Effect::kept}) {
        whole.*count += (second.*count - first.*count) * static_cast<int64_t>(m_targets->length() - m_members);
    }
    return whole;
}

} // namespace ckptscope::suggest
