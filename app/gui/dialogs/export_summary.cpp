#include "app/gui/dialogs/export_summary.h"

#include "app/gui/common/styled_text.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/document/examinations.h"
#include "core/export/summary.h"
#include "core/remap/report.h"
#include "core/tensor/fold.h"

namespace ckptscope::gui {

ExportSummary::ExportSummary()
{
    styleAsList(this, tr("Summary"), {QString()});
    setRootIsDecorated(true);
    setHeaderHidden(true);
    setSelectionMode(NoSelection);
    new WrappingDelegate(this, 0);
    connect(this, &QTreeWidget::itemClicked, this,
            [](QTreeWidgetItem* item) { item->setExpanded(!item->isExpanded()); });
    setExpandsOnDoubleClick(false);
}

void ExportSummary::addLine(const QString& text, const QColor& colour, const std::vector<std::string>& names)
{
    constexpr size_t mostNames = 200;
    auto* item = new QTreeWidgetItem(this);
    setWrapped(*item, 0, {{text, colour, font()}});
    for (const std::string& name : std::span(names).first(std::min(names.size(), mostNames))) {
        setWrapped(*new QTreeWidgetItem(item), 0, {{shown(name), theme().text, keyFont()}});
    }
    if (names.size() > mostNames) {
        setWrapped(*new QTreeWidgetItem(item), 0,
                   {{tr("and %1 more").arg(names.size() - mostNames), theme().muted, font()}});
    }
}

void ExportSummary::addUnresolved(const Plan& plan)
{
    std::map<Status, std::vector<std::string>> names;
    for (const KeyGroup& group : groupDifferences(plan)) {
        if (group.inModel && isProblem(group.status)) {
            names[group.status].push_back(group.name + " (" + group.detail + ")");
        }
    }
    for (const auto& [status, lines] : names) {
        addLine(statusCount(status, plan.keys[status]), theme().colourOf(status), lines);
    }
}

void ExportSummary::addDoubts(const Plan& plan, const Doubts& doubts)
{
    for (const Doubt& doubt : doubts) {
        std::vector<std::string> keys;
        std::ranges::transform(doubt.targets, std::back_inserter(keys),
                               [&plan](size_t target) { return plan.targets[target].key; });
        std::ranges::transform(doubt.sources, std::back_inserter(keys),
                               [&plan](size_t source) { return plan.sourceKey(source); });
        addLine((isObserved(doubt) ? "✗ " : "? ") + sentence(doubt.why),
                isObserved(doubt) ? theme().bad : theme().surplus, foldedNames(keys));
    }
}

void ExportSummary::showPlan(const Plan& plan, const Doubts& doubts)
{
    clear();
    addUnresolved(plan);
    addDoubts(plan, doubts);
}

void ExportSummary::showJob(const Plan& plan, const ExportJob& job)
{
    clear();
    const std::vector<SummaryPart> parts = summaryParts(job);
    const auto addParts = [&](bool gaps) {
        for (const auto& [heading, names, isGap] : parts) {
            if (isGap == gaps) {
                addLine(sentence(heading), isGap ? theme().bad : theme().text, names);
            }
        }
    };
    addParts(true);
    addDoubts(plan, job.verdict->open);
    for (const std::string& warning : notesBeside(*job.verdict, job.selection.warnings)) {
        addLine("⚠ " + sentence(warning), theme().surplus);
    }
    addParts(false);
}

} // namespace ckptscope::gui
