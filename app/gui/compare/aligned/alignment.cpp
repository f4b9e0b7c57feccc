#include "app/gui/compare/aligned/alignment.h"

#include "app/gui/compare/aligned/folded_path.h"
#include "core/tensor/key_path.h"
#include "core/text/strings.h"

#include <deque>

namespace ckptscope::gui {
namespace {

constexpr int firstScreenLines = 20;
constexpr int firstUnusedLines = 8;
constexpr int mostFilteredLines = 300;
/// A stack of experts has hundreds.
constexpr int mostParts = 5;

} // namespace

void Alignment::setShown(const Shown& shown, std::optional<PerSide<RowLayout>> layouts)
{
    const Shown before = std::exchange(m_shown, shown);
    if (shown.laysOutAs(before)) {
        return;
    }
    bool hasNewTree = false;
    for (const Side side : bothSides) {
        Section& section = m_sections[side];
        if (comparison().sides[side].tree != before.comparison->sides[side].tree) {
            section = {.open = std::vector<bool>(comparison().rows[side].size())};
            hasNewTree = true;
        } else if (shown.filter.isActive() && !before.filter.isActive()) {
            section.openUnfiltered = section.open;
        } else if (!shown.filter.isActive() && !section.openUnfiltered.empty()) {
            section.open = std::exchange(section.openUnfiltered, {});
        }
    }
    setLayouts(layouts ? std::move(*layouts) : layingOut(shown)());
    if (hasNewTree || (shown.filter.isActive() && !shown.filter.asksTheSame(before.filter))) {
        openFirstScopes();
    }
    listLines();
}

std::function<PerSide<RowLayout>()> Alignment::layingOut(const Shown& shown) const
{
    return [shown, unfolded = PerSide<std::set<int>>{m_sections.checkpoint.unfolded, m_sections.model.unfolded}] {
        const KeyFilter both = shown.filter.prepared(*shown.comparison, KeyFilter::Spared::None);
        PerSide<RowLayout> layouts;
        onBothSides([&](Side side) {
            KeyFilter filter = both;
            filter.onlyUnused = side == Side::Checkpoint;
            layouts[side] = RowLayout(*shown.comparison, side, filter, {shown.foldsLayers, unfolded[side], true});
        });
        return layouts;
    };
}

void Alignment::setLayouts(PerSide<RowLayout> layouts)
{
    for (const Side side : bothSides) {
        m_sections[side].layout = std::move(layouts[side]);
    }
}

void Alignment::openFirstScopes()
{
    const bool isFiltered = m_shown.filter.isActive();
    for (const Side side : bothSides) {
        Section& section = m_sections[side];
        if (section.open.empty()) {
            continue;
        }
        const auto statusesOf = [&](int row) { return comparison().rows[side][row].statuses; };
        // What matches stays folded, unless there is nothing else to look at.
        const bool opensAny = isFiltered || side == Side::Checkpoint || !statusesOf(KeyTree::top).hasProblem();
        const int64_t mostLines = isFiltered                                              ? mostFilteredLines
                                  : side == Side::Model || !comparison().sides.model.tree ? firstScreenLines
                                                                                          : firstUnusedLines;
        int64_t lines = 0;
        // Breadth first, but scopes that hold both matches and problems go ahead: the difference starts there.
        for (std::deque<int> pending{KeyTree::top}; !pending.empty();) {
            const int row = pending.front();
            pending.pop_front();
            const std::span<const int> children = section.layout.children(row);
            const bool isMixed = statusesOf(row).hasProblem() && !statusesOf(row).onlyProblems();
            if (row != KeyTree::top && children.size() > 1 &&
                lines + std::ssize(children) > mostLines * (isMixed ? 2 : 1)) {
                continue;
            }
            lines += std::ssize(children);
            section.open[row] = true;
            int ahead = 0;
            for (const int child : children) {
                const StatusSet statuses = statusesOf(child);
                const bool isLater =
                    child != children.front() && parseNatural(section.layout.labelOf(child)) && !isFiltered;
                const bool isMixedToo = statuses.hasProblem() && !statuses.onlyProblems();
                // A module's weight, bias and buffers say no more than its own row, unless they fare differently.
                const bool saysMore =
                    isFiltered || isMixedToo || comparison().row(side, KeyTree::top).keys <= mostLines ||
                    std::ranges::any_of(section.layout.children(child),
                                        [&](int each) { return !comparison().row(side, each).isKey(); });
                if (!section.layout.children(child).empty() && saysMore && (!isLater || isMixedToo) &&
                    (opensAny || statuses.hasProblem())) {
                    pending.insert(isMixedToo ? pending.begin() + ahead++ : pending.end(), child);
                }
            }
        }
    }
}

std::pair<std::vector<int>, bool> Alignment::sourcesOf(int modelRow) const
{
    if (!comparison().plan) {
        return {};
    }
    const KeyTree& sources = *comparison().sides.checkpoint.tree;
    const RowState& state = comparison().rows.model[modelRow];
    const RowMarks marks = m_shown.filter.marks->at(Side::Model, modelRow);
    const bool mayBeProposed = marks.has(Mark::Proposed) && state.statuses.hasProblem();
    if (const KeyTree::Row& entry = comparison().row(Side::Model, modelRow); entry.isKey()) {
        std::vector<int> rows;
        for (const size_t source : comparison().plan->targets[entry.weight].sources) {
            rows.push_back(sources.rowOfWeight(source));
        }
        return rows.empty() && mayBeProposed ? std::pair(m_shown.filter.marks->proposals.at(modelRow), true)
                                             : std::pair(rows, false);
    }
    int partner =
        state.partner > KeyTree::top && sources[state.partner].isKey() ? sources[state.partner].parent : state.partner;
    if (partner == KeyTree::none && state.statuses.has(Status::Matched)) { // its keys come from all over
        partner = KeyTree::top;
    }
    const bool isProposed = partner == KeyTree::none && mayBeProposed;
    if (mayBeProposed && !state.isOnlyMapped) {
        partner = isProposed ? marks.proposedPartner : commonAncestor(sources, partner, marks.proposedPartner);
    }
    if (std::vector<int> parts = partsOf(modelRow); !parts.empty()) {
        return {std::move(parts), isProposed};
    }
    return partner > KeyTree::top ? std::pair(std::vector{partner}, isProposed) : std::pair(std::vector<int>(), false);
}

std::vector<int> Alignment::partsOf(int modelRow) const
{
    const int shownRow = layout(Side::Model).standIn(modelRow);
    if (shownRow == KeyTree::none || m_sections.model.open[shownRow]) {
        return {};
    }
    std::vector<int> parts;
    for (const int child : comparison().row(Side::Model, modelRow).children) {
        std::vector<int> own =
            comparison().row(Side::Model, child).isKey() ? sourcesOf(child).first : std::vector<int>();
        std::ranges::for_each(own, [this](int& source) { source = comparison().row(Side::Checkpoint, source).parent; });
        if (own.size() < 2 || std::ranges::adjacent_find(own) != own.end() || (!parts.empty() && own != parts)) {
            return {};
        }
        parts = std::move(own);
    }
    return parts;
}

std::vector<int> Alignment::sourcesOfAll(const std::vector<int>& modelRows, int part) const
{
    std::vector<int> rows;
    std::vector<bool> seen(comparison().rows.checkpoint.size());
    for (const int modelRow : modelRows) {
        const std::vector<int> sources = sourcesOf(modelRow).first;
        if (part >= std::ssize(sources)) {
            return {};
        }
        if (!seen[sources[part]]) {
            seen[sources[part]] = true;
            rows.push_back(sources[part]);
        }
    }
    return rows;
}

void Alignment::listLines()
{
    m_lines.clear();
    if (comparison().sides.model.tree) {
        addModelRow(KeyTree::top, KeyTree::top, 0);
    }
    if (!layout(Side::Checkpoint).children(KeyTree::top).empty()) {
        m_lines.push_back({.kind = AlignedLine::Kind::Heading, .owner = KeyTree::top});
        for (const int child : layout(Side::Checkpoint).children(KeyTree::top)) {
            addUnusedRow(child, 1);
        }
    }
}

bool Alignment::haveOnlySource(std::span<const int> modelRows, const std::vector<int>& source) const
{
    bool isAnyFed = false;
    for (const int row : modelRows) {
        const std::vector<int> own = sourcesOf(row).first;
        if (!own.empty() && own != source) {
            return false;
        }
        isAnyFed = isAnyFed || !own.empty();
    }
    return isAnyFed;
}

void Alignment::addModelRow(int row, int sourceBase, int depth)
{
    const auto [sources, isProposed] = sourcesOf(row);

    const RowLayout::Fold* fold = layout(Side::Model).foldAt(row);
    const std::span<const int> children =
        m_sections.model.open[row] ? layout(Side::Model).children(row) : std::span<const int>();
    // A scope of the checkpoint stands beside the innermost of the model's that it feeds.
    const bool isShownBelow = !fold && !sources.empty() &&
                              (haveOnlySource(children, sources) ||
                               (row == KeyTree::top && std::ranges::any_of(children, [&, source = sources](int child) {
                                    return sourcesOf(child).first == source;
                                })));
    const int unnamed = row == KeyTree::top && comparison().plan ? KeyTree::top : KeyTree::none;
    AlignedLine line{.owner = row,
                     .rows = {sources.empty() || isShownBelow ? unnamed : sources[0], row},
                     .sourceBase = sourceBase,
                     .depth = depth,
                     .parts = static_cast<int>(sources.size()),
                     .isProposed = isProposed};
    m_lines.push_back(line);
    for (line.part = 1; line.part < std::min(line.parts, mostParts + 1); ++line.part) {
        const bool isRest = line.part == mostParts && line.parts > mostParts + 1;
        line.kind = isRest ? AlignedLine::Kind::More : AlignedLine::Kind::Part;
        line.rows = {isRest ? KeyTree::none : sources[line.part], KeyTree::none};
        m_lines.push_back(line);
    }
    const std::vector<int> inner = fold && !children.empty() ? sourcesOf(fold->members[0]).first : sources;
    for (const int child : children) {
        addModelRow(child, inner.empty() || isShownBelow ? sourceBase : inner[0], depth + 1);
    }
}

void Alignment::addUnusedRow(int row, int depth)
{
    m_lines.push_back({.kind = AlignedLine::Kind::Unused, .owner = row, .rows = {row, KeyTree::none}, .depth = depth});
    for (const int child :
         m_sections.checkpoint.open[row] ? layout(Side::Checkpoint).children(row) : std::span<const int>()) {
        addUnusedRow(child, depth + 1);
    }
}

bool Alignment::canOpen(const AlignedLine& line) const
{
    return (line.kind == AlignedLine::Kind::Model || line.kind == AlignedLine::Kind::Unused) &&
           !layout(line.side()).children(line.owner).empty();
}

void Alignment::setOpen(const AlignedLine& line, bool isOpen)
{
    Section& section = m_sections[line.side()];
    section.open[line.owner] = isOpen;
    // So that it is still open when a layer leaves the fold, which then gets a row of its own.
    if (const RowLayout::Fold* fold = section.layout.foldAt(line.owner)) {
        section.open[fold->members[0]] = isOpen;
    }
    listLines();
}

void Alignment::toggleFold(const AlignedLine& line)
{
    Section& section = m_sections[line.side()];
    if (const int row = section.layout.foldRowAbove(line.owner); row != KeyTree::none) {
        const int scope = section.layout.scopeToToggle(row);
        if (section.unfolded.erase(scope) == 0) {
            section.unfolded.insert(scope);
            section.open[scope] = true;
        }
        setLayouts(layingOut(m_shown)());
        listLines();
    }
}

std::optional<AlignedLine> Alignment::lineFor(Side side, int row) const
{
    if (row == KeyTree::none || !comparison().sides[side].tree) {
        return std::nullopt;
    }
    if (const int shownRow = row == KeyTree::top ? row : layout(side).standIn(row); shownRow != KeyTree::none) {
        return AlignedLine{.kind = side == Side::Model || row == KeyTree::top ? AlignedLine::Kind::Model
                                                                              : AlignedLine::Kind::Unused,
                           .owner = shownRow};
    }
    if (side == Side::Model) {
        return std::nullopt;
    }
    const int partner = comparison().rows.checkpoint[row].partner;
    const int modelRow = partner == KeyTree::none ? m_shown.filter.marks->at(side, row).proposedPartner : partner;
    auto line = lineFor(Side::Model, modelRow);
    if (line) {
        const std::vector<int> sources = sourcesOf(modelRow).first;
        const auto part = std::ranges::find(sources, row);
        line->part = part == sources.end() ? 0 : std::min(static_cast<int>(part - sources.begin()), mostParts);
    }
    return line;
}

void Alignment::reveal(const AlignedLine& line)
{
    Section& section = m_sections[line.side()];
    for (int row = line.owner; row > KeyTree::top;) {
        row = section.layout.parent(row);
        section.open[row] = true;
    }
    listLines();
}

int Alignment::indexOf(const AlignedLine& line) const
{
    AlignedLine wanted = line;
    while (wanted.owner != KeyTree::none) {
        const auto found =
            std::ranges::find_if(m_lines, [&wanted](const AlignedLine& each) { return each.isLike(wanted); });
        if (found != m_lines.end()) {
            return static_cast<int>(found - m_lines.begin());
        }
        wanted.owner = std::exchange(wanted.part, 0) > 0 ? wanted.owner : layout(line.side()).parent(wanted.owner);
    }
    return -1;
}

std::string Alignment::label(const AlignedLine& line, Side side) const
{
    const int row = line.rows[side];
    if (row <= KeyTree::top) {
        return {};
    }
    if (side == line.side()) {
        return layout(side).labelOf(row);
    }
    const KeyTree& tree = *comparison().sides.checkpoint.tree;
    const RowLayout::Fold* fold = layout(Side::Model).foldAt(line.owner);
    const std::string path = foldedPath(tree, fold ? sourcesOfAll(fold->members, line.part) : std::vector<int>())
                                 .value_or(FoldedPath{tree[row].path, {}})
                                 .name;
    const std::string& base = tree[line.sourceBase].path;
    if (path == base) {
        return "(the same scope)";
    }
    return !base.empty() && isWithin(path, base) ? path.substr(base.size() + 1) : path;
}

void Alignment::addShownSources(int modelRow, Picked& picked) const
{
    for (const int child : layout(Side::Model).children(modelRow)) {
        addShownSources(child, picked);
    }
    const std::vector<int> sources =
        comparison().row(Side::Model, modelRow).isKey() ? sourcesOf(modelRow).first : std::vector<int>();
    for (int part = 0; part < std::ssize(sources); ++part) {
        const Picked own = pick({.owner = modelRow, .rows = {sources[part], modelRow}, .part = part}, Side::Checkpoint);
        if (isWithin(own.pointee().path, picked.pointee().path) &&
            std::ranges::count(picked.patterns, own.patterns[0]) == 0) {
            picked.patterns.push_back(own.patterns[0]);
            picked.shownKeys += own.shownKeys;
        }
    }
}

Picked Alignment::pick(const AlignedLine& line, Side side) const
{
    const int row = line.rows[side];
    if (side == line.side() || row <= KeyTree::top) {
        return layout(side).pick(m_shown.comparison, side, row);
    }
    // A source stands for the sources of all that its line stands for, if one pattern can name just those.
    const KeyTree& tree = *comparison().sides.checkpoint.tree;
    const Picked fed = layout(Side::Model).pick(m_shown.comparison, Side::Model, line.owner);
    Picked picked{.comparison = m_shown.comparison,
                  .side = side,
                  .row = row,
                  .alike = sourcesOfAll(fed.alike, line.part),
                  .isOfSomeLayers = fed.isOfSomeLayers};
    std::optional<FoldedPath> path = foldedPath(tree, picked.alike);
    if (!path) {
        picked.alike = {row};
        path = {tree[row].path, escapePattern(tree[row].path)};
    }
    picked.foldedName = path->name;
    picked.patterns = {"^" + path->pattern + (tree[row].isKey() ? "$" : "")};
    for (const int each : picked.alike) {
        picked.shownKeys += tree[each].keys;
    }
    if (!layout(Side::Model).isWhole(line.owner)) {
        picked.patterns.clear();
        picked.shownKeys = 0;
        addShownSources(line.owner, picked);
    }
    if (std::vector<int> layers = sourcesOfAll(fed.layers, line.part); layers.size() > 1) {
        picked.layers = std::move(layers);
        picked.layerScopes = sourcesOfAll(fed.layerScopes, 0);
    }
    return picked;
}

} // namespace ckptscope::gui
