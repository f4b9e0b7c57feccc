#pragma once

#include "app/gui/compare/trees/key_tree_model.h"

namespace ckptscope::gui {

/// Which scopes of one tree are open, and so on which line each row is. QTreeView forgets the first at every reset, and
/// finds the second only by searching, which is too slow for every link.
class Expansion {
public:
    explicit Expansion(const KeyTreeModel& keys) : m_keys(keys) {}

    /// After the model was reset. A new tree, or a filter, opens the first few scopes; lifting the filter closes them.
    void follow(bool isNewTree, bool isFiltered);
    void forgetLines() { m_lines.clear(); }
    bool isOpen(int row) const { return m_open[row]; }
    void setOpen(int row, bool open);
    /// The open scopes that are shown.
    std::vector<int> openRows() const;
    /// The line on which a row, or the closed scope that hides it, is drawn; -1 if it is filtered out.
    int lineOf(int row) const;

private:
    const KeyTreeModel& m_keys;
    std::vector<bool> m_open;
    /// What was open before the filter came on.
    std::vector<bool> m_openUnfiltered;
    mutable std::vector<int> m_lines;
};

} // namespace ckptscope::gui
