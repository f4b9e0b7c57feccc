#include "app/gui/compare/pointing/exclusion.h"

#include "app/gui/common/text.h"
#include "core/remap/pointing/generalise.h"

#include <QMenu>

#include <set>

namespace ckptscope::gui {
namespace {

/// The drop and keep rules that act on the keys at or below a row.
std::set<size_t> excludingRules(const Comparison& comparison, Side side, int row)
{
    const Plan& plan = *comparison.plan;
    std::set<size_t> rules;
    const auto addKeep = [&](size_t target) {
        if (plan.targets[target].status == Status::Excluded) {
            rules.insert(plan.targets[target].rules.back());
        }
    };
    for (const size_t weight : comparison.sides[side].tree->weightsUnder(row)) {
        if (side == Side::Model) {
            addKeep(weight);
        } else if (plan.sources[weight].dropped) {
            rules.insert(plan.sources[weight].rules.back());
        } else {
            std::ranges::for_each(plan.sources[weight].targets, addKeep);
        }
    }
    return rules;
}

void exclude(Document& document, const Picked& picked, const std::vector<std::string>& patterns)
{
    Rules rules = document.rules();
    for (const std::string& pattern : patterns) {
        rules =
            picked.side == Side::Checkpoint ? withDrop(std::move(rules), pattern) : withKeep(std::move(rules), pattern);
    }
    document.editRules(Document::tr("exclude %1").arg(shown(picked.foldedName)), std::move(rules));
}

} // namespace

void excludeRow(Document& document, const Picked& picked)
{
    exclude(document, picked, picked.patterns);
}

void addExclusionActions(QMenu& menu, Document& document, const Picked& picked)
{
    const ComparisonPtr& comparison = picked.comparison;
    const Pointee pointee = picked.pointee();
    const StatusSet statuses = comparison->rows[picked.side][picked.row].statuses;
    const QString way = picked.side == Side::Checkpoint ? Document::tr("drop from the checkpoint")
                                                        : Document::tr("use the model’s own values");
    // The menu may outlive the comparison that it was made for.
    const auto add = [&](const QString& text, const std::function<void()>& act) {
        menu.addAction(text, &document, [&document, comparison, act] {
            if (document.comparison() == comparison && !document.isBusy()) {
                act();
            }
        });
    };
    if (statuses.empty() || statuses.worst() != Status::Excluded) {
        const bool hasLayers = allLayersPattern(pointee.path, false) != exactPattern(pointee.path, false);
        const QString what = picked.shownKeys > 1 ? Document::tr(" these %1 keys").arg(picked.shownKeys) : "";
        const QString where = hasLayers && picked.alike.size() == 1 ? Document::tr(" here only") : "";
        add(Document::tr("Exclude%1%2: %3").arg(what, where, way),
            [&document, picked] { excludeRow(document, picked); });
        if (hasLayers) {
            add(Document::tr("Exclude in all layers: %1").arg(way), [&document, picked, pointee] {
                exclude(document, picked, {allLayersPattern(pointee.path, pointee.isKey)});
            });
        }
    }
    for (const size_t index :
         comparison->plan ? excludingRules(*comparison, picked.side, picked.row) : std::set<size_t>()) {
        add(Document::tr("Stop excluding: remove “%1”").arg(plainMenuText(ruleLine(comparison->plan->rules[index]))),
            [&document, index] { document.removeRule(index); });
    }
}

} // namespace ckptscope::gui
