#pragma once

#include "app/gui/document/examinations.h"
#include "core/export/verdict/verdict.h"

#include <unordered_map>

namespace ckptscope::gui {

enum class Mark : uint8_t { Doubted, Damaged, Proven, Proposed };

/// What the advice says of a key, or of the keys in a scope.
struct RowMarks {
    std::bitset<4> marks{};
    /// The least among those that load.
    Evidence evidence = Evidence::Outputs;
    /// The row on the other side that a suggestion would pair it with.
    int proposedPartner = KeyTree::none;

    bool has(Mark mark) const { return marks.test(static_cast<size_t>(mark)); }
    void add(Mark mark) { marks.set(static_cast<size_t>(mark)); }
    bool operator==(const RowMarks&) const = default;
};

/// The advice, row by row.
struct Marks {
    PerSide<std::shared_ptr<const KeyTree>> trees{};
    PerSide<std::vector<RowMarks>> rows{};
    /// From a row of the model to the rows of the checkpoint that a suggestion would feed it from.
    std::unordered_map<int, std::vector<int>> proposals{};
    /// Model keys, and for damage the keys of either side.
    std::map<Mark, int64_t> counts{};

    /// A row that was not judged has no evidence.
    RowMarks at(Side side, int row) const
    {
        return rows[side].empty() ? RowMarks{.evidence = Evidence::None} : rows[side][row];
    }
    /// Whether its rows are those of this comparison. Its advice may still be of earlier rules.
    bool fits(const Comparison& comparison) const;
    bool operator==(const Marks&) const = default;
};
using MarksPtr = std::shared_ptr<const Marks>;

/// The comparison has a plan.
MarksPtr marksOf(const Comparison& comparison, const Diagnosis& diagnosis, const Verdict& verdict,
                 const Examined& examined);

} // namespace ckptscope::gui
