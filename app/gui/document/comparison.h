#pragma once

#include "app/gui/document/row_facts.h"
#include "app/gui/document/spare_plan.h"
#include "core/formats/open.h"
#include "core/remap/pointing/pointing.h"
#include "core/remap/report.h"

#include <bit>
#include <bitset>

namespace ckptscope::gui {

enum class Side { Checkpoint, Model };
inline constexpr std::array<Side, 2> bothSides{Side::Checkpoint, Side::Model};

constexpr Side opposite(Side side)
{
    return side == Side::Checkpoint ? Side::Model : Side::Checkpoint;
}

/// At the same time, and waits for both.
void onBothSides(const std::function<void(Side)>& work);

template <typename Value>
struct PerSide {
    Value checkpoint{};
    Value model{};

    Value& operator[](Side side) { return side == Side::Checkpoint ? checkpoint : model; }
    const Value& operator[](Side side) const { return side == Side::Checkpoint ? checkpoint : model; }
    bool operator==(const PerSide&) const = default;
};

/// What is open on one side. Both are null if nothing is.
struct Opened {
    CheckpointPtr checkpoint;
    std::shared_ptr<const KeyTree> tree;

    /// How it was opened, to open another step the same way.
    OpenOptions options{};

    /// Its stampOf at that time; unset if it is not on disk.
    std::optional<size_t> stamp{};
    std::shared_ptr<const RowFacts> facts{};
    /// Its summaryOf, which for a quantized checkpoint takes a while.
    std::string summary{};

    static Opened from(CheckpointPtr checkpoint, OpenOptions options = {});
    Opened withRoot(const std::string& root) const;
};

class StatusSet {
public:
    void add(Status status) { m_bits.set(static_cast<size_t>(status)); }
    void add(StatusSet other) { m_bits |= other.m_bits; }
    bool has(Status status) const { return m_bits.test(static_cast<size_t>(status)); }
    bool intersects(StatusSet other) const { return (m_bits & other.m_bits).any(); }
    bool operator==(const StatusSet&) const = default;
    bool empty() const { return m_bits.none(); }
    /// Of a set that is not empty.
    Status worst() const { return static_cast<Status>(std::bit_width(m_bits.to_ulong()) - 1); }
    bool hasProblem() const { return !empty() && isProblem(worst()); }
    bool onlyProblems() const { return hasProblem() && !has(Status::Matched); }

private:
    std::bitset<allStatuses.size()> m_bits;
};

struct RowState {
    /// Of all keys at or below the row. Empty if there is nothing to compare with.
    StatusSet statuses{};
    /// The row on the other side that corresponds best.
    int partner = KeyTree::none;
    /// For a key, a hash of all that it must share with others to be folded with them.
    size_t likeness = 0;

    /// A scope that rules have put in the place of its partner, though no key in it loads yet.
    bool isOnlyMapped = false;
};

/// A checkpoint key that feeds a model key, as rows of the two trees.
struct Link {
    PerSide<int> rows;
    Status status = Status::Matched;
};

/// All that the views show, worked out off the GUI thread and then immutable.
struct Comparison {
    /// The checkpoint here has the keys of its further sources too, and a model from an error is completed from it.
    /// With rules and no model, that side shows their result.
    PerSide<Opened> sides{};
    /// The model as it was opened.
    CheckpointPtr openedModel{};
    /// Null without a checkpoint.
    PlanPtr plan{};
    PerSide<std::vector<RowState>> rows{};
    std::vector<Link> links{};
    std::vector<std::string> notes{};
    /// These two only make the next comparison quicker.
    PerSide<std::shared_ptr<const std::vector<int>>> namesakes{};
    std::shared_ptr<SparePlan> spare = std::make_shared<SparePlan>();

    bool hasBothSides() const { return plan && plan->model; }
    bool showsResult() const { return plan && !plan->model && sides.model.tree; }
    const KeyTree::Row& row(Side side, int row) const { return (*sides[side].tree)[row]; }
    const NamedTensor& weight(Side side, int keyRow) const;
    Pointee pointee(Side side, int row) const;
};

using ComparisonPtr = std::shared_ptr<const Comparison>;

int commonAncestor(const KeyTree& tree, int first, int second);
/// Makes `scope`, which may be none, the smallest that holds the row too.
void widen(int& scope, int row, const KeyTree& tree);

/// Takes from `previous`, which may be null, what has not changed.
ComparisonPtr compare(const PerSide<Opened>& opened, const Rules& rules, const Comparison* previous = nullptr);

} // namespace ckptscope::gui
