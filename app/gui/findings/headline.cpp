#include "app/gui/findings/headline.h"

#include "app/gui/common/text.h"
#include "app/gui/findings/tasks.h"
#include "core/text/wording.h"

namespace ckptscope::gui {
namespace {

bool hasOpen(const Advice& advice, std::string_view about)
{
    return std::ranges::count(advice.verdict.open, about, &Doubt::about) > 0;
}

} // namespace

Headline headlineOf(const Advice& advice)
{
    const Verdict& verdict = advice.verdict;
    const std::vector<Task> tasks = tasksOf(advice);
    const auto count = std::ranges::count_if(tasks, &Task::needsAction);
    const char* tone = std::ranges::count(tasks, Task::Kind::Fault, &Task::kind) > 0 ? "bad" : "warning";
    if (!advice.comparison->plan) {
        return {QObject::tr("No checkpoint is open")};
    }
    if (verdict.blocker || !advice.failure.isEmpty()) {
        return {QObject::tr("%1 to do before export").arg(count), tone};
    }
    if (!verdict.open.empty() && tasks.front().kind == Task::Kind::Fault) {
        return {tasks.front().title, tone};
    }
    if (!verdict.open.empty()) {
        return {shown(openCountText(verdict)), tone};
    }
    if (!verdict.leftOut.empty()) {
        return {QObject::tr("Exports without %1").arg(shown(counted(std::ssize(verdict.leftOut), "key"))), tone};
    }
    if (const auto warnings = std::ranges::count(tasks, Task::Kind::Warning, &Task::kind); count + warnings > 0) {
        return {QObject::tr("Can export; %1 to look at").arg(count + warnings), tone};
    }
    if (std::ranges::any_of(verdict.decided, isObserved)) {
        return {QObject::tr("Exports with a fault that you accepted"), tone};
    }
    return advice.comparison->hasBothSides() ? Headline{QObject::tr("Ready to export"), "good"}
                                             : Headline{QObject::tr("Exports without a model"), "title"};
}

Headline namesEvidence(const Advice& advice)
{
    if (!advice.comparison->hasBothSides()) {
        return {QObject::tr("not compared")};
    }
    const Plan& plan = *advice.comparison->plan;
    const int64_t fitting = plan.keys[Status::Matched] - plan.unverified;
    const int64_t kept =
        plan.keys[Status::Excluded] == 0 ? 0 : std::ranges::count(plan.targets, Status::Excluded, &Target::status);
    QString text = QObject::tr("%1 of %2").arg(fitting).arg(plan.targets.size());
    text += plan.unverified > 0 ? QObject::tr(", %1 by name only").arg(plan.unverified) : "";
    text += kept > 0 ? QObject::tr(", %1 excluded").arg(kept) : "";
    return {text, fitting + kept == std::ssize(plan.targets) ? "" : "warning"};
}

Headline valuesEvidence(const Advice& advice)
{
    if (hasOpen(advice, damageDoubt) || std::ranges::count(advice.verdict.decided, damageDoubt, &Doubt::about) > 0) {
        return {QObject::tr("damaged"), "bad"};
    }
    const auto proven =
        std::ranges::count_if(advice.verdict.evidence, [](Evidence level) { return level >= Evidence::Values; });
    if (proven == 0) {
        return {QObject::tr("not proven")};
    }
    const bool hasRun = std::ranges::count(advice.verdict.evidence, Evidence::Outputs) > 0;
    const QString text = hasRun                ? QObject::tr("proven for %1")
                         : advice.values.proof ? QObject::tr("samples equal or close for %1")
                                               : QObject::tr("proven by an example for %1");
    return {text.arg(proven), hasOpen(advice, "unexplained") ? "warning" : "good"};
}

Headline outputsEvidence(const Advice& advice)
{
    if (advice.examined.failedRun) {
        return {QObject::tr("differ"), "bad"};
    }
    const auto proven = std::ranges::count(advice.verdict.evidence, Evidence::Outputs);
    return proven == 0 ? Headline{QObject::tr("not compared")}
                       : Headline{QObject::tr("agree for %1").arg(proven), "good"};
}

} // namespace ckptscope::gui
