#include "app/gui/document/preview.h"

#include "core/remap/lean_plan.h"

#include <utility>

namespace ckptscope::gui {
namespace {

template <typename Fate>
Outlook outlookOf(const Fate& before, const Fate& after)
{
    if (before.status == after.status) {
        return before.rules.size() == after.rules.size() ? Outlook::Same : Outlook::Changes;
    }
    return after.status == Status::Matched    ? Outlook::Loads
           : after.status == Status::Excluded ? Outlook::Excluded
           : before.status == Status::Matched ? Outlook::Breaks
                                              : Outlook::Changes;
}

} // namespace

PreviewPtr previewOf(const ComparisonPtr& comparison, const Rules& rules)
{
    const Plan& before = *comparison->plan;
    openAdapters(rules);
    const Plan after = makeLeanPlan(before.checkpoint, before.model, rules);
    auto preview = std::make_shared<Preview>(Preview{comparison, effectOf(before, after)});
    for (const Side side : bothSides) {
        const KeyTree& tree = *comparison->sides[side].tree;
        std::vector<Outlook>& rows = preview->rows[side];
        rows.resize(tree.rows().size());
        for (int row = static_cast<int>(rows.size()) - 1; row > KeyTree::top; --row) {
            if (const int key = tree[row].weight; tree[row].isKey()) {
                rows[row] = side == Side::Model ? outlookOf(before.targets[key], after.targets[key])
                            : std::cmp_less(key, after.sources.size())
                                ? outlookOf(before.sources[key], after.sources[key])
                                : Outlook::Excluded;
            }
            rows[tree[row].parent] = std::max(rows[tree[row].parent], rows[row]);
        }
    }
    return preview;
}

} // namespace ckptscope::gui
