#include "app/gui/compare/exclusion.h"

#include "app/gui/common/text.h"
#include "core/remap/generalise.h"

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

} // namespace

void excludeRow(Document& document, Side side, int row, bool allLayers)
{
    const Pointee pointee = document.comparison()->pointee(side, row);
    document.editRules(Document::tr("exclude %1").arg(shown(pointee.path)),
                       (side == Side::Checkpoint ? withDrop : withKeep)(document.rules(), pointee, allLayers));
}

void addExclusionActions(QMenu& menu, Document& document, Side side, int row)
{
    const ComparisonPtr comparison = document.comparison();
    const Pointee pointee = comparison->pointee(side, row);
    const StatusSet statuses = comparison->rows[side][row].statuses;
    const int64_t keys = comparison->row(side, row).keys;
    const QString what = keys > 1 ? Document::tr(" all %1 keys").arg(keys) : "";
    const QString verb = (side == Side::Checkpoint ? Document::tr("Exclude%1 (drop)")
                                                   : Document::tr("Exclude%1 (keep the model’s values)"))
                             .arg(what);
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
        add(hasLayers ? Document::tr("%1 here only").arg(verb) : verb,
            [&document, side, row] { excludeRow(document, side, row, false); });
        if (hasLayers) {
            add(Document::tr("%1 in all layers").arg(verb),
                [&document, side, row] { excludeRow(document, side, row, true); });
        }
    }
    for (const size_t index : comparison->plan ? excludingRules(*comparison, side, row) : std::set<size_t>()) {
        const QString rule = ruleLine(comparison->plan->rules[index]);
        add(Document::tr("Stop excluding: remove “%1”").arg(plainMenuText(rule)), [&document, index, rule] {
            Rules rules = document.rules();
            rules.erase(rules.begin() + static_cast<ptrdiff_t>(index));
            document.editRules(Document::tr("remove %1").arg(rule), std::move(rules));
        });
    }
}

} // namespace ckptscope::gui
