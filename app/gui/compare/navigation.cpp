#include "app/gui/compare/navigation.h"

#include <QScrollBar>

namespace ckptscope::gui {
namespace {

bool isStop(const Comparison& comparison, Side side, int row, Stop stop)
{
    const RowState& state = comparison.rows[side][row];
    const KeyTree::Row& entry = comparison.row(side, row);
    if (!entry.isKey() || state.statuses.empty() || (side == Side::Checkpoint && state.partner != KeyTree::none)) {
        return false;
    }
    return state.statuses.hasProblem() ||
           (stop == Stop::Difference &&
            (state.statuses.has(Status::Excluded) || !comparison.plan->targets[entry.weight].rules.empty()));
}

void addShownRows(const KeyTreeModel& keys, int scope, std::vector<std::pair<Side, int>>& rows)
{
    for (const int child : keys.layout().children(scope)) {
        rows.emplace_back(keys.side(), child);
        addShownRows(keys, child, rows);
    }
}

} // namespace

std::optional<std::pair<Side, int>> nextStop(const PerSide<KeyTreeView*>& views, Side side, int row, Stop stop,
                                             bool backwards)
{
    std::vector<std::pair<Side, int>> rows;
    addShownRows(views.model->keys(), KeyTree::top, rows);
    addShownRows(views.checkpoint->keys(), KeyTree::top, rows);
    if (backwards) {
        std::ranges::reverse(rows);
    }
    if (const auto current = std::ranges::find(rows, std::pair(side, row)); current != rows.end()) {
        std::ranges::rotate(rows, current + 1);
    }
    const auto found = std::ranges::find_if(rows, [&](const std::pair<Side, int>& each) {
        return isStop(views.checkpoint->keys().comparison(), each.first, each.second, stop);
    });
    return found == rows.end() ? std::nullopt : std::optional(*found);
}

void followScrolling(const KeyTreeView& leader, KeyTreeView& follower)
{
    // A selected problem is about to be dragged, and the user is looking for where to.
    if (const int row = follower.currentRow();
        row != KeyTree::none && follower.keys().stateOf(row).statuses.onlyProblems() &&
        follower.viewport()->rect().intersects(follower.visualRect(follower.currentIndex()))) {
        return;
    }
    const QScrollBar& bar = *leader.verticalScrollBar();
    const int height = leader.viewport()->height();
    const int before = std::min(bar.value(), height / 2);
    const int after = std::min(bar.maximum() - bar.value(), height / 2);
    const int y = before + after == 0 ? 0 : (height - 1) * before / (before + after);
    const int row = KeyTreeModel::rowOf(leader.indexAt({leader.viewport()->width() / 2, y}));
    const int line = row == KeyTree::none ? -1 : follower.lineOf(leader.keys().stateOf(row).partner);
    if (line >= 0) {
        follower.scrollBy(follower.yOfLine(line) - leader.yOfLine(leader.lineOf(row)));
    }
}

} // namespace ckptscope::gui
