#include "app/gui/compare/exclusion.h"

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

void exclude(Document& document, Side side, const std::string& name, const std::string& pattern)
{
    document.editRules(Document::tr("exclude %1").arg(shown(name)), side == Side::Checkpoint
                                                                        ? withDrop(document.rules(), pattern)
                                                                        : withKeep(document.rules(), pattern));
}

} // namespace

void excludeRow(Document& document, const KeyTreeModel& keys, int row)
{
    exclude(document, keys.side(), keys.layout().nameOf(row), keys.layout().patternOf(row));
}

void addExclusionActions(QMenu& menu, Document& document, const KeyTreeModel& keys, int row)
{
    const ComparisonPtr comparison = document.comparison();
    const Side side = keys.side();
    const Pointee pointee = comparison->pointee(side, row);
    const StatusSet statuses = comparison->rows[side][row].statuses;
    const int64_t count = comparison->row(side, row).keys * keys.layout().copies(row);
    const QString what = count > 1 ? Document::tr(" all %1 keys").arg(count) : "";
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
        const std::string name = keys.layout().nameOf(row);
        const auto addPattern = [&](const QString& text, const std::string& pattern) {
            add(text, [&document, side, name, pattern] { exclude(document, side, name, pattern); });
        };
        addPattern(hasLayers && keys.layout().copies(row) == 1 ? Document::tr("%1 here only").arg(verb) : verb,
                   keys.layout().patternOf(row));
        if (hasLayers) {
            addPattern(side == Side::Checkpoint ? Document::tr("Exclude (drop) in all layers")
                                                : Document::tr("Exclude (keep) in all layers"),
                       allLayersPattern(pointee.path, pointee.isKey));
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
