#include "app/gui/document/key_filter.h"

#include <cstring>

namespace ckptscope::gui {

bool KeyFilter::accepts(const Comparison& comparison, Side side, int keyRow) const
{
    const auto mentions = [&](Side where, int row) {
        return row != KeyTree::none && strcasestr(comparison.row(where, row).path.c_str(), text.c_str()) != nullptr;
    };
    // What is missing on one side is most likely unexpected on the other, and there must be something to drag.
    StatusSet wanted = statuses;
    if (wanted.has(Status::Missing) || wanted.has(Status::Unexpected)) {
        wanted.add(side == Side::Model ? Status::Missing : Status::Unexpected);
    }
    const RowState& state = comparison.rows[side][keyRow];
    return (wanted.empty() || wanted.intersects(state.statuses)) &&
           (text.empty() || mentions(side, keyRow) || mentions(opposite(side), state.partner));
}

} // namespace ckptscope::gui
