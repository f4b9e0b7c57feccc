#pragma once

#include "app/gui/document/key_filter.h"
#include "app/gui/document/picked.h"

#include <map>
#include <set>

namespace ckptscope::gui {

struct Folding {
    bool isOn = true;
    /// The scopes whose layers the user wants one by one.
    std::set<int> opened{};
    /// Whether layers for which something is proposed are unlike those for which nothing is.
    bool showsProposals = false;
};

/// Which rows of one side's KeyTree are shown, and where, after filtering and folding.
///
/// Numbered siblings that are alike in every key, shape, type, status and rule make a fold. The first is shown, and it
/// and the rows below it stand in for the others. A fold that is all there is in its scope shares the scope's row, as
/// in "layers.{0-31}".
class RowLayout {
public:
    struct Fold {
        int scope = KeyTree::none;
        std::vector<int> members{};
        /// "{0-30}".
        std::string numbers{};

        bool operator==(const Fold&) const = default;
    };

    RowLayout() = default;
    RowLayout(const Comparison& comparison, Side side, const KeyFilter& filter, const Folding& folding);

    /// The shown row that stands for this one: itself, another, or none if it is filtered out.
    int standIn(int row) const
    {
        return row > KeyTree::top && row < std::ssize(m_rows) ? m_rows[row].standIn : KeyTree::none;
    }
    /// Every row that is like this shown one, itself first.
    std::vector<int> rowsBehind(int row) const;

    // These take shown rows.
    std::span<const int> children(int row) const
    {
        return std::span(m_children).subspan(m_rows[row].firstChild, m_rows[row].childCount);
    }
    int parent(int row) const { return m_rows[row].parent; }
    int place(int row) const { return m_rows[row].place; }
    int64_t copies(int row) const { return m_rows[row].copies; }
    /// Whether no key below it is filtered out.
    bool isWhole(int row) const { return m_rows[row].isWhole; }
    /// The fold that this row heads, or null.
    const Fold* foldAt(int row) const;
    /// The scope whose layers this row can show singly or fold again, or none.
    int scopeToToggle(int row) const;
    /// The nearest row at or above this one that has such a scope, or none.
    int foldRowAbove(int row) const;

    std::string labelOf(int row) const;
    /// "layers.{0-30}.mlp".
    std::string nameOf(int row) const { return pathOf(row, false); }
    /// All that a shown row stands for.
    Picked pick(const ComparisonPtr& comparison, Side side, int row) const;

    bool operator==(const RowLayout&) const = default;

private:
    struct Entry {
        /// In m_children. A list for each row would take most of the time to lay out a large tree.
        int firstChild = 0;
        int childCount = 0;
        int standIn = KeyTree::none;
        int parent = KeyTree::none;
        int place = 0;
        int copies = 1;
        bool isWhole = true;

        bool operator==(const Entry&) const = default;
    };
    struct Likeness {
        /// Of all that is shown below the row.
        size_t contents = 0;
        size_t label = 0;
    };
    using Likenesses = std::vector<Likeness>;

    void arrange(int scope, const Likenesses& likeness, const Folding& folding);
    std::vector<Fold> foldsIn(int scope, const Likenesses& likeness) const;
    void hideBehind(int row, int original, const Likenesses& likeness);
    std::span<int> childrenToChange(int row)
    {
        return std::span(m_children).subspan(m_rows[row].firstChild, m_rows[row].childCount);
    }
    std::string pathOf(int row, bool escaped) const;
    bool isOfSomeLayers(int row) const;
    void addPatterns(int row, Picked& picked) const;

    std::shared_ptr<const KeyTree> m_tree;
    std::shared_ptr<const RowFacts> m_facts;
    std::vector<Entry> m_rows = std::vector<Entry>(1);
    std::vector<int> m_children;
    /// By their first members.
    std::map<int, Fold> m_folds;
    /// From a scope to the first member of the fold that shares its row.
    std::map<int, int> m_shared;
    std::set<int> m_opened;
};

} // namespace ckptscope::gui
