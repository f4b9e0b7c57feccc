#include "app/gui/compare/row_layout.h"

#include "core/remap/pattern/pattern.h"
#include "core/tensor/fold.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <QHashFunctions>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace ckptscope::gui {
namespace {

/// Two that are alike are more often the two halves of an MLP than repeated layers.
constexpr size_t leastMembers = 3;

/// "7" of "7" and of "7.weight"; otherwise empty.
std::string_view numberOf(std::string_view label)
{
    const std::string_view number = label.substr(0, label.find('.'));
    return parseNatural(number) && (number.size() == 1 || number[0] != '0') ? number : std::string_view();
}

/// Not linear, so that sums of these differ when two children trade their contents.
size_t mixed(size_t contents, size_t label)
{
    return qHash(qHash(contents) + label);
}

} // namespace

RowLayout::RowLayout(const Comparison& comparison, Side side, const KeyFilter& filter, const Folding& folding)
    : m_tree(comparison.sides[side].tree),
      m_facts(comparison.sides[side].facts),
      m_rows(std::max<size_t>(comparison.rows[side].size(), 1))
{
    Likenesses likeness(m_rows.size());
    std::vector<char> isShown(m_rows.size());
    m_children.reserve(m_rows.size());
    for (int row = static_cast<int>(comparison.rows[side].size()) - 1; row >= KeyTree::top; --row) {
        const KeyTree::Row& entry = (*m_tree)[row];
        RowMarks marks = filter.marks->at(side, row);
        marks.marks.set(static_cast<size_t>(Mark::Proposed), folding.showsProposals && marks.has(Mark::Proposed));
        likeness[row] = {comparison.rows[side][row].likeness +
                             (entry.isKey() ? marks.marks.to_ulong() * 4 + static_cast<size_t>(marks.evidence) : 0),
                         (*m_facts)[row].labelHash};
        m_rows[row].firstChild = static_cast<int>(m_children.size());
        for (const int child : entry.children) {
            m_rows[row].isWhole = m_rows[row].isWhole && isShown[child] && m_rows[child].isWhole;
            if (isShown[child]) {
                m_children.push_back(child);
                ++m_rows[row].childCount;
                m_rows[child].standIn = child;
                // A sum, since a layer that straddles two shards lists its keys in another order.
                likeness[row].contents += mixed(likeness[child].contents, likeness[child].label);
            }
        }
        likeness[row].contents += m_rows[row].isWhole ? 0 : 1;
        isShown[row] =
            static_cast<char>(entry.isKey() ? filter.accepts(comparison, side, row) : m_rows[row].childCount > 0);
    }
    arrange(KeyTree::top, likeness, folding);
    for (int row = 1; row < std::ssize(m_rows); ++row) {
        int& shown = m_rows[row].standIn;
        while (shown != KeyTree::none && m_rows[shown].standIn != shown) {
            shown = m_rows[shown].standIn;
        }
    }
}

void RowLayout::arrange(int scope, const Likenesses& likeness, const Folding& folding)
{
    std::vector<Fold> folds = folding.isOn ? foldsIn(scope, likeness) : std::vector<Fold>();
    if (!folds.empty() && folding.opened.contains(scope)) {
        m_opened.insert(scope);
        folds.clear();
    }
    for (Fold& fold : folds) {
        for (const int member : std::span(fold.members).subspan(1)) {
            hideBehind(member, fold.members[0], likeness);
        }
        m_folds[fold.members[0]] = fold;
    }
    const auto isHidden = [this](int child) { return m_rows[child].standIn != child; };
    m_rows[scope].childCount -= static_cast<int>(std::ranges::remove_if(childrenToChange(scope), isHidden).size());
    for (const int child : children(scope)) {
        const auto fold = m_folds.find(child);
        m_rows[child].copies =
            m_rows[scope].copies * (fold == m_folds.end() ? 1 : static_cast<int>(fold->second.members.size()));
        arrange(child, likeness, folding);
    }
    // A row heads one fold at most, or one of them could not be opened.
    if (folds.size() == 1 && folds[0].members.size() == (*m_tree)[scope].children.size() && scope != KeyTree::top &&
        !m_folds.contains(scope) && !children(folds[0].members[0]).empty()) {
        const int first = folds[0].members[0];
        m_shared[scope] = first;
        m_rows[first].standIn = scope;
        m_rows[scope].firstChild = m_rows[first].firstChild;
        m_rows[scope].childCount = std::exchange(m_rows[first].childCount, 0);
    }
    const std::span<const int> shown = children(scope);
    for (int place = 0; place < std::ssize(shown); ++place) {
        m_rows[shown[place]].parent = scope;
        m_rows[shown[place]].place = place;
    }
}

std::vector<RowLayout::Fold> RowLayout::foldsIn(int scope, const Likenesses& likeness) const
{
    std::vector<Fold> folds;
    std::unordered_map<size_t, size_t> byLikeness;
    for (const int child : children(scope).size() < leastMembers ? std::span<const int>() : children(scope)) {
        const std::string_view label = (*m_tree)[child].label;
        if (const std::string_view number = numberOf(label); !number.empty()) {
            const auto [entry, isNew] = byLikeness.emplace(
                mixed(likeness[child].contents, std::hash<std::string_view>()(label.substr(number.size()))),
                folds.size());
            (isNew ? folds.emplace_back(Fold{scope}) : folds[entry->second]).members.push_back(child);
        }
    }
    std::erase_if(folds, [](const Fold& fold) { return fold.members.size() < leastMembers; });
    for (Fold& fold : folds) {
        std::vector<int64_t> numbers;
        for (const int member : fold.members) {
            numbers.push_back(*parseNatural(numberOf((*m_tree)[member].label)));
        }
        fold.numbers = numberSetText(std::move(numbers));
    }
    return folds;
}

void RowLayout::hideBehind(int row, int original, const Likenesses& likeness)
{
    m_rows[row].standIn = original;
    const auto labelOf = [&likeness](int each) { return likeness[each].label; };
    const std::span<int> own = childrenToChange(row);
    std::span<const int> originals = children(original);
    std::vector<int> sorted;
    if (!std::ranges::equal(own, originals, {}, labelOf, labelOf)) {
        sorted.assign(originals.begin(), originals.end());
        std::ranges::sort(sorted, {}, labelOf);
        std::ranges::sort(own, {}, labelOf);
        originals = sorted;
    }
    for (size_t i = 0; i < std::min(own.size(), originals.size()); ++i) {
        hideBehind(own[i], originals[i], likeness);
    }
}

std::vector<int> RowLayout::rowsBehind(int row) const
{
    std::vector<int> rows{row};
    for (int other = 1; copies(row) > 1 && other < std::ssize(m_rows); ++other) {
        // Not the members of a fold that shares the row, which lie a level deeper.
        if (other != row && m_rows[other].standIn == row && m_rows[(*m_tree)[other].parent].standIn != row) {
            rows.push_back(other);
        }
    }
    std::ranges::sort(rows, {}, [this](int each) { return (*m_facts)[each].order; });
    return rows;
}

const RowLayout::Fold* RowLayout::foldAt(int row) const
{
    const auto shared = m_shared.find(row);
    const auto fold = m_folds.find(shared == m_shared.end() ? row : shared->second);
    return fold == m_folds.end() ? nullptr : &fold->second;
}

int RowLayout::scopeToToggle(int row) const
{
    if (const Fold* fold = foldAt(row)) {
        return fold->scope;
    }
    if (m_opened.contains(row)) {
        return row;
    }
    // The top has no row of its own.
    return m_opened.contains(KeyTree::top) && parent(row) == KeyTree::top && place(row) == 0 ? KeyTree::top
                                                                                             : KeyTree::none;
}

int RowLayout::foldRowAbove(int row) const
{
    while (row > KeyTree::top && scopeToToggle(row) == KeyTree::none) {
        row = parent(row);
    }
    return row > KeyTree::top ? row : KeyTree::none;
}

bool RowLayout::isOfSomeLayers(int row) const
{
    const auto isLayer = [this](int child) { return !numberOf((*m_tree)[child].label).empty(); };
    for (; row > KeyTree::top; row = (*m_tree)[row].parent) {
        if (const auto fold = m_folds.find(row);
            fold != m_folds.end() &&
            std::ranges::count_if((*m_tree)[fold->second.scope].children, isLayer) > std::ssize(fold->second.members)) {
            return true;
        }
    }
    return false;
}

std::string RowLayout::labelOf(int row) const
{
    const std::string& label = (*m_tree)[row].label;
    const Fold* fold = foldAt(row);
    return !fold                ? label
           : fold->scope == row ? label + "." + fold->numbers
                                : fold->numbers + label.substr(numberOf(label).size());
}

std::string RowLayout::pathOf(int row, bool escaped) const
{
    const KeyTree::Row& entry = (*m_tree)[row];
    const auto fold = m_folds.find(row);
    const size_t numberLength = fold == m_folds.end() ? 0 : numberOf(entry.label).size();
    const std::string rest = entry.label.substr(numberLength);
    return (entry.parent == KeyTree::top ? "" : pathOf(entry.parent, escaped) + ".") +
           (fold == m_folds.end() ? "" : fold->second.numbers) + (escaped ? escapePattern(rest) : rest);
}

void RowLayout::addPatterns(int row, Picked& picked) const
{
    if (!m_rows[row].isWhole) {
        std::ranges::for_each(children(row), [&](int child) { addPatterns(child, picked); });
        return;
    }
    picked.patterns.push_back("^" + pathOf(row, true) + ((*m_tree)[row].isKey() ? "$" : ""));
    picked.shownKeys += (*m_tree)[row].keys * copies(row);
}

Picked RowLayout::pick(const ComparisonPtr& comparison, Side side, int row) const
{
    if (row <= KeyTree::top) {
        return {comparison, side, row, row == KeyTree::top ? std::vector{row} : std::vector<int>()};
    }
    Picked picked{.comparison = comparison,
                  .side = side,
                  .row = row,
                  .alike = rowsBehind(row),
                  .foldedName = nameOf(row),
                  .isOfSomeLayers = isOfSomeLayers(row)};
    addPatterns(row, picked);
    if (const Fold* fold = foldAt(row)) {
        picked.layers = fold->members;
        picked.layerScopes = fold->scope == KeyTree::top ? std::vector<int>() : rowsBehind(fold->scope);
    }
    return picked;
}

} // namespace ckptscope::gui
