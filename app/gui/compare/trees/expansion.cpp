#include "app/gui/compare/trees/expansion.h"

#include "core/text/strings.h"

#include <deque>
#include <utility>

namespace ckptscope::gui {
namespace {

constexpr int firstScreenLines = 18;
constexpr int mostFilteredLines = 300;

void openFirstScopes(const KeyTreeModel& keys, int mostLines, bool everyLayer, std::vector<bool>& open)
{
    // Breadth first, but scopes that hold both matches and problems go ahead: the difference starts there.
    std::deque<int> pending{KeyTree::top};
    for (int64_t lines = 0; !pending.empty() && keys.tree();) {
        const int row = pending.front();
        pending.pop_front();
        const std::span<const int> children = keys.layout().children(row);
        if (row != KeyTree::top && lines + std::ssize(children) > mostLines) {
            continue;
        }
        lines += std::ssize(children);
        open[row] = true;
        int ahead = 0;
        for (const int child : children) {
            const StatusSet statuses = keys.stateOf(child).statuses;
            const bool isLaterLayer = child != children.front() && parseNatural(keys.layout().labelOf(child));
            if (keys.layout().children(child).empty() || (isLaterLayer && !everyLayer)) {
                continue;
            }
            pending.insert(
                statuses.hasProblem() && !statuses.onlyProblems() ? pending.begin() + ahead++ : pending.end(), child);
        }
    }
}

} // namespace

void Expansion::follow(bool isNewTree, bool isFiltered)
{
    if (isNewTree) {
        m_open.assign(m_keys.comparison().rows[m_keys.side()].size(), false);
        m_openUnfiltered.clear();
    } else if (isFiltered && m_openUnfiltered.empty()) {
        m_openUnfiltered = m_open;
    } else if (!isFiltered && !m_openUnfiltered.empty()) {
        m_open = std::exchange(m_openUnfiltered, {});
    }
    if (isFiltered || isNewTree) {
        openFirstScopes(m_keys, isFiltered ? mostFilteredLines : firstScreenLines, isFiltered, m_open);
    }
}

void Expansion::setOpen(int row, bool open)
{
    m_open[row] = open;
    // So that it is still open when a layer leaves the fold, which then gets a row of its own.
    if (const RowLayout::Fold* fold = m_keys.layout().foldAt(row)) {
        m_open[fold->members[0]] = open;
    }
    m_lines.clear();
}

std::vector<int> Expansion::openRows() const
{
    std::vector<int> rows;
    for (int row = 0; row < std::ssize(m_open); ++row) {
        if (m_open[row] && m_keys.layout().standIn(row) == row) {
            rows.push_back(row);
        }
    }
    return rows;
}

int Expansion::lineOf(int row) const
{
    if (m_lines.empty() && !m_open.empty()) {
        m_lines.assign(m_open.size(), -1);
        int line = -1;
        const auto visit = [&](const auto& self, int scope, bool isVisible) -> void {
            for (const int child : m_keys.layout().children(scope)) {
                line += isVisible ? 1 : 0;
                m_lines[child] = line;
                self(self, child, isVisible && m_open[child]);
            }
        };
        visit(visit, KeyTree::top, true);
    }
    row = m_keys.layout().standIn(row);
    return row >= 0 && row < std::ssize(m_lines) ? m_lines[row] : -1;
}

} // namespace ckptscope::gui
