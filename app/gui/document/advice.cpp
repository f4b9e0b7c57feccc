#include "app/gui/document/advice.h"

namespace ckptscope::gui {
namespace {

AdvicePtr withVerdict(Advice advice, const Decisions& decisions)
{
    const Plan& plan = *advice.comparison->plan;
    advice.verdict = verdictAsItStands(plan, decisions, advice.examined.observations(plan));
    std::erase_if(advice.diagnosis.findings,
                  [&advice](const Finding& each) { return advice.verdict.hasDecided(each); });
    advice.marks = marksOf(*advice.comparison, advice.diagnosis, advice.verdict, advice.examined);
    return std::make_shared<Advice>(std::move(advice));
}

} // namespace

AdvicePtr adviceByNames(const ComparisonPtr& comparison, const Decisions& decisions, const Examined& examined,
                        const std::stop_token& stop)
{
    if (comparison->plan) {
        comparison->spare->prepare(*comparison->plan);
    }
    return comparison->plan
               ? withVerdict(
                     {.comparison = comparison, .diagnosis = diagnose(*comparison->plan, stop), .examined = examined},
                     decisions)
               : std::make_shared<Advice>(Advice{.comparison = comparison, .examined = examined});
}

AdvicePtr adviceByValues(const Advice& byNames, const Decisions& decisions, const std::stop_token& stop)
{
    Advice advice = byNames;
    advice.values = findByValues(*advice.comparison->plan, advice.diagnosis, {.work = {.stop = stop}});
    // That both models agree outweighs whatever the model's file holds.
    std::erase_if(advice.values.findings, [&byNames](const Finding& finding) {
        return std::ranges::all_of(
            finding.targets, [&](size_t target) { return byNames.verdict.evidence[target] == Evidence::Outputs; });
    });
    const ValueFindings& values = advice.values;
    if (!values.proof && values.findings.empty()) {
        return nullptr;
    }
    std::vector<Finding>& findings = advice.diagnosis.findings;
    if (!values.findings.empty() && values.findings[0].cause == Cause::Values) {
        // What values have mapped needs no guess by names.
        const Finding& learnt = values.findings[0];
        std::erase_if(findings, [&learnt](const Finding& each) {
            return !each.targets.empty() && std::ranges::includes(learnt.targets, each.targets);
        });
        const Fix& fix = learnt.fixes[0];
        advice.diagnosis.allCertain = {fix.appliedTo(advice.comparison->plan->rules), fix.effect};
    }
    findings.insert(findings.begin(), values.findings.begin(), values.findings.end());
    const Decisions inForce = values.proof ? withProof(decisions, *values.proof) : decisions;
    return withVerdict(std::move(advice), inForce);
}

} // namespace ckptscope::gui
