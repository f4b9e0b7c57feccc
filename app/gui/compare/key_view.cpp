#include "app/gui/compare/key_view.h"

namespace ckptscope::gui {
namespace {

bool isStop(const Shown& shown, Side side, int row, Stop stop)
{
    const Comparison& comparison = *shown.comparison;
    const RowState& state = comparison.rows[side][row];
    const KeyTree::Row& entry = comparison.row(side, row);
    if (!entry.isKey() || state.statuses.empty() || (side == Side::Checkpoint && state.partner != KeyTree::none)) {
        return false;
    }
    return shown.statusOf(side, row).needsAttention ||
           (stop == Stop::Difference &&
            (state.statuses.has(Status::Excluded) || !comparison.plan->targets[entry.weight].rules.empty()));
}

void addShownRows(const RowLayout& layout, Side side, int scope, std::vector<std::pair<Side, int>>& rows)
{
    for (const int child : layout.children(scope)) {
        rows.emplace_back(side, child);
        addShownRows(layout, side, child, rows);
    }
}

} // namespace

std::optional<std::pair<Side, int>> KeyView::nextStop(Stop stop, bool backwards) const
{
    std::vector<std::pair<Side, int>> rows;
    for (const Side side : {Side::Model, Side::Checkpoint}) {
        addShownRows(layoutOf(side), side, KeyTree::top, rows);
    }
    if (backwards) {
        std::ranges::reverse(rows);
    }
    const Picked from = current();
    auto here = std::ranges::find(rows, std::pair(from.side, from.row));
    if (here == rows.end() && from.isRow()) {
        here = std::ranges::find(rows, std::pair(Side::Model, layoutOf(Side::Model).standIn(from.modelRow())));
    }
    if (here != rows.end()) {
        std::ranges::rotate(rows, here + 1);
    }
    const auto found =
        std::ranges::find_if(rows, [&](const auto& each) { return isStop(m_shown, each.first, each.second, stop); });
    return found == rows.end() ? std::nullopt : std::optional(*found);
}

QString whyNoRows(const Comparison& comparison, Side side)
{
    if (const CheckpointPtr& checkpoint = comparison.sides[side].checkpoint) {
        return checkpoint->weights().empty() ? KeyView::tr("There are no tensors under this root.")
                                             : KeyView::tr("No key passes the filter.");
    }
    return side == Side::Checkpoint
               ? KeyView::tr("Open the checkpoint that has the weights (Ctrl+O), or drop it here.")
               : KeyView::tr("Open the model that they should load into (Ctrl+M), or drop it here.");
}

int overshoot(const QWidget& viewport, QPoint globalPosition)
{
    const QPoint position = viewport.mapFromGlobal(globalPosition);
    const bool isBeside = position.x() < 0 || position.x() >= viewport.width();
    return isBeside ? 0 : (position.y() - std::clamp(position.y(), 0, viewport.height())) / 2;
}

} // namespace ckptscope::gui
