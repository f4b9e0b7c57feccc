#include "app/gui/document/key_filter.h"

#include <cstring>

namespace ckptscope::gui {
namespace {

bool isUnpaired(const RowState& state)
{
    return state.partner == KeyTree::none && state.statuses.hasProblem();
}

PerSide<std::vector<char>> mentionsOf(const std::string& text, const Comparison& comparison, const Marks& marks)
{
    PerSide<std::vector<char>> own;
    onBothSides([&](Side side) {
        own[side].resize(comparison.rows[side].size());
        for (int row = 1; row < std::ssize(own[side]); ++row) {
            // What lies wholly in the scope's name has been found there.
            const KeyTree::Row& entry = comparison.row(side, row);
            const size_t start = entry.path.size() - std::min(entry.path.size(), entry.label.size() + text.size());
            own[side][row] = static_cast<char>(own[side][entry.parent] != 0 ||
                                               strcasestr(entry.path.c_str() + start, text.c_str()) != nullptr);
        }
    });
    PerSide<std::vector<char>> found = own;
    const auto share = [&](PerSide<int> rows) {
        if (own.checkpoint[rows.checkpoint] != 0 || own.model[rows.model] != 0) {
            found.checkpoint[rows.checkpoint] = found.model[rows.model] = 1;
        }
    };
    std::ranges::for_each(comparison.links, share, &Link::rows);
    for (const auto& [target, sources] : marks.proposals) {
        for (const int source : sources) {
            share({source, target});
        }
    }
    return found;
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
    // What is missing on one side is most likely unexpected on the other, and there must be something to drag.
    StatusSet passing = statuses;
    if (passing.has(Status::Missing) || passing.has(Status::Unexpected)) {
        passing.add(side == Side::Model ? Status::Missing : Status::Unexpected);
    }
    const bool isOfKind = (passing.empty() && wanted.marks.none()) || passing.intersects(state.statuses) ||
                          (wanted.marks & own.marks).any();
    return isOfKind && (text.empty() || (*mentions)[side][keyRow] != 0);
}

KeyFilter KeyFilter::prepared(const Comparison& comparison, Spared most) const
{
    KeyFilter filter = *this;
    if (!text.empty()) {
        filter.mentions = std::make_shared<PerSide<std::vector<char>>>(mentionsOf(text, comparison, *marks));
    }
    if (!isActive() || !comparison.hasBothSides()) {
        return filter;
    }
    PerSide<bool> hasUnpaired;
    PerSide<bool> showsUnpaired;
    for (const Side side : bothSides) {
        for (int row = 1; !showsUnpaired[side] && row < std::ssize(comparison.rows[side]); ++row) {
            if (isUnpaired(comparison.rows[side][row]) && comparison.row(side, row).isKey()) {
                hasUnpaired[side] = true;
                showsUnpaired[side] = filter.accepts(comparison, side, row);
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
