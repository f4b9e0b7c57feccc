#include "app/gui/document/key_filter.h"

#include <cstring>

namespace ckptscope::gui {
namespace {

bool isUnpaired(const RowState& state)
{
    return state.partner == KeyTree::none && state.statuses.hasProblem();
}

} // namespace

bool KeyFilter::accepts(const Comparison& comparison, Side side, int keyRow) const
{
    const RowState& state = comparison.rows[side][keyRow];
    if (!isActive() && !onlyUnused) {
        return true;
    }
    const RowMarks own = marks->at(side, keyRow);
    if (onlyUnused && (state.partner != KeyTree::none || (own.has(Mark::Proposed) && state.statuses.hasProblem()))) {
        return false;
    }
    if (spared[side] == Spared::All || (spared[side] == Spared::Unpaired && isUnpaired(state))) {
        return true;
    }
    const auto mentions = [&](Side where, int row) {
        return row != KeyTree::none && strcasestr(comparison.row(where, row).path.c_str(), text.c_str()) != nullptr;
    };
    const auto partnerMentions = [&] {
        if (side == Side::Checkpoint || state.partner == KeyTree::none) {
            const auto proposal = side == Side::Model ? marks->proposals.find(keyRow) : marks->proposals.end();
            return proposal == marks->proposals.end() ? mentions(opposite(side), state.partner)
                                                      : std::ranges::any_of(proposal->second, [&](int row) {
                                                            return mentions(Side::Checkpoint, row);
                                                        });
        }
        return std::ranges::any_of(
            comparison.plan->targets[comparison.row(side, keyRow).weight].sources, [&](size_t source) {
                return mentions(Side::Checkpoint, comparison.sides.checkpoint.tree->rowOfWeight(source));
            });
    };
    // What is missing on one side is most likely unexpected on the other, and there must be something to drag.
    StatusSet passing = statuses;
    if (passing.has(Status::Missing) || passing.has(Status::Unexpected)) {
        passing.add(side == Side::Model ? Status::Missing : Status::Unexpected);
    }
    const bool isOfKind = (passing.empty() && wanted.marks.none()) || passing.intersects(state.statuses) ||
                          (wanted.marks & own.marks).any();
    return isOfKind && (text.empty() || mentions(side, keyRow) || partnerMentions());
}

KeyFilter KeyFilter::withCounterparts(const Comparison& comparison, Spared most) const
{
    KeyFilter filter = *this;
    if (!isActive() || !comparison.hasBothSides()) {
        return filter;
    }
    PerSide<bool> hasUnpaired;
    PerSide<bool> showsUnpaired;
    for (const Side side : bothSides) {
        for (int row = 1; !showsUnpaired[side] && row < std::ssize(comparison.rows[side]); ++row) {
            if (isUnpaired(comparison.rows[side][row]) && comparison.row(side, row).isKey()) {
                hasUnpaired[side] = true;
                showsUnpaired[side] = accepts(comparison, side, row);
            }
        }
    }
    for (const Side side : bothSides) {
        if (showsUnpaired[opposite(side)] && !showsUnpaired[side]) {
            filter.spared[side] = hasUnpaired[side] ? Spared::Unpaired : most;
        }
    }
    return filter;
}

} // namespace ckptscope::gui
