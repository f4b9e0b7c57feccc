#include "app/gui/compare/pointing/folded_ends.h"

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
const std::vector<int>& rowsMeant(const Picked& own, const Picked& other)
{
    if (own.layers.empty() || own.isKey()) {
        return own.alike;
    }
    const bool meansLayer =
        other.isKey() || (parseNatural(other.comparison->row(other.side, other.row).label) && other.layers.empty());
    return meansLayer || own.layerScopes.empty() ? own.layers : own.layerScopes;
}

} // namespace

PerSide<std::vector<Pointee>> layersBehind(const PerSide<Picked>& picks)
{
    PerSide<std::vector<Pointee>> layers;
    for (const Side side : bothSides) {
        const Picked& picked = picks[side];
        for (const int row : std::ranges::count(picked.layerScopes, picked.row) > 0 ? picked.layers : picked.alike) {
            layers[side].push_back(picked.comparison->pointee(side, row));
        }
    }
    return layers.checkpoint.size() > 1 && layers.model.size() > 1 ? layers : PerSide<std::vector<Pointee>>();
}

PerSide<std::vector<int>> endsBehind(const PerSide<std::vector<Picked>>& picks)
{
    std::vector<Candidates> ends;
    for (const Side side : bothSides) {
        for (const Picked& picked : picks[side]) {
            ends.push_back(
                candidatesOf(*picked.comparison->sides[side].tree, rowsMeant(picked, picks[opposite(side)][0])));
        }
    }
    const Candidate& anchor = *std::ranges::max_element(ends[0], {}, [&ends](const Candidate& each) {
        int64_t total = 0;
        for (const Candidates& other : std::span(ends).subspan(1)) {
            total += agreement(nearest(other, each), each);
        }
        return total;
    });
    PerSide<std::vector<int>> rows;
    auto end = ends.begin();
    for (const Side side : bothSides) {
        rows[side].resize(picks[side].size());
        for (int& row : rows[side]) {
            row = nearest(*end++, anchor).row;
        }
    }
    return rows;
}

} // namespace ckptscope::gui
