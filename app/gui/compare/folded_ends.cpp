#include "app/gui/compare/folded_ends.h"

#include "core/text/strings.h"

namespace ckptscope::gui {
namespace {

struct Candidate {
    int row = KeyTree::none;
    std::vector<int64_t> numbers{};
};

using Candidates = std::vector<Candidate>;

Candidates candidatesOf(const KeyTree& tree, const std::vector<int>& rows)
{
    constexpr size_t mostCandidates = 600;
    Candidates candidates;
    for (const int row : std::span(rows).first(std::min(rows.size(), mostCandidates))) {
        Candidate& candidate = candidates.emplace_back(Candidate{row});
        for (const std::string_view segment : split(tree[row].path, '.')) {
            if (const auto number = parseNatural(segment)) {
                candidate.numbers.push_back(*number);
            }
        }
    }
    return candidates;
}

int64_t agreement(const Candidate& first, const Candidate& second)
{
    return std::ranges::mismatch(first.numbers, second.numbers).in1 - first.numbers.begin();
}

const Candidate& nearest(const Candidates& candidates, const Candidate& anchor)
{
    return *std::ranges::max_element(candidates, {}, [&](const Candidate& each) { return agreement(each, anchor); });
}

/// A fold as a whole is its scope, unless the other end is a key or a single layer.
std::vector<int> rowsMeant(const KeyTreeModel& keys, int row, const KeyTreeModel& otherKeys, int otherRow)
{
    const RowLayout::Fold* fold = keys.layout().foldAt(row);
    if (!fold || (*keys.tree())[row].isKey()) {
        return keys.layout().rowsBehind(row);
    }
    const KeyTree::Row& other = (*otherKeys.tree())[otherRow];
    const bool meansLayer = other.isKey() || (parseNatural(other.label) && !otherKeys.layout().foldAt(otherRow));
    return meansLayer || fold->scope == KeyTree::top ? fold->members : keys.layout().rowsBehind(fold->scope);
}

} // namespace

PerSide<std::vector<Pointee>> layersBehind(const PerSide<const KeyTreeModel*>& trees, PerSide<int> rows)
{
    PerSide<std::vector<Pointee>> layers;
    for (const Side side : bothSides) {
        const RowLayout& layout = trees[side]->layout();
        const RowLayout::Fold* fold = layout.foldAt(rows[side]);
        for (const int row : fold && fold->scope == rows[side] ? fold->members : layout.rowsBehind(rows[side])) {
            layers[side].push_back(trees[side]->comparison().pointee(side, row));
        }
    }
    return layers.checkpoint.size() > 1 && layers.model.size() > 1 ? layers : PerSide<std::vector<Pointee>>();
}

PerSide<std::vector<int>> endsBehind(const PerSide<const KeyTreeModel*>& trees, PerSide<std::vector<int>> rows)
{
    std::vector<Candidates> ends;
    for (const Side side : bothSides) {
        for (const int row : rows[side]) {
            ends.push_back(candidatesOf(*trees[side]->tree(),
                                        rowsMeant(*trees[side], row, *trees[opposite(side)], rows[opposite(side)][0])));
        }
    }
    const Candidate& anchor = *std::ranges::max_element(ends[0], {}, [&ends](const Candidate& each) {
        int64_t total = 0;
        for (const Candidates& other : std::span(ends).subspan(1)) {
            total += agreement(nearest(other, each), each);
        }
        return total;
    });
    auto end = ends.begin();
    for (const Side side : bothSides) {
        for (int& row : rows[side]) {
            row = nearest(*end++, anchor).row;
        }
    }
    return rows;
}

} // namespace ckptscope::gui
