#pragma once

#include "core/learn/agreement.h"
#include "core/learn/side.h"
#include "core/tensor/operation.h"

/// A guess at how the values of one tensor lie in another, which can be tried at any place with two reads.
namespace ckptscope::learn {

/// A tensor, or one index of a dimension along which it stacks others.
struct Slice {
    size_t tensor = 0;
    std::optional<size_t> stackDim{};
    int64_t index = 0;

    Shape shapeIn(const Side& side) const;
    auto operator<=>(const Slice&) const = default;
};

/// A slice as rows, which are what splits, joins and permutations move about. Its dimensions are put in `order`, and
/// those from `firstDim` to `endDim` then count the rows.
struct RowView {
    Slice slice{};
    Shape order{};
    size_t firstDim = 0;
    size_t endDim = 0;

    /// In the new order.
    Shape sizes{};
    Shape strides{};
    int64_t sliceStride = 0;
    int64_t outer = 1;
    int64_t rows = 1;
    int64_t inner = 1;

    RowView() = default;
    RowView(const Side& side, const Slice& of, Shape dimOrder, size_t first, size_t end);
    /// With the dimensions as they are, and all of them counting the rows.
    static RowView flat(const Side& side, const Slice& of);

    int64_t columns() const { return outer * inner; }
    bool mergesDims() const;
    int64_t placeOf(int64_t row, int64_t column) const;
};

/// Some rows of a view: `length / groups` of them from `start`, in each of its groups.
struct Span {
    int64_t start = 0;
    int64_t length = 0;
    int64_t groups = 1;

    int64_t share() const { return length / groups; }
    int64_t rowOf(int64_t nth, int64_t rows) const { return nth / share() * (rows / groups) + start + nth % share(); }
    auto operator<=>(const Span&) const = default;
};

/// A new order for rows, as one rule gives it.
struct Shuffle {
    enum class Kind : uint8_t { None, Rotary, SwapHalves, Regroup };

    Kind kind = Kind::None;
    /// To halves, or to grouped.
    bool isForward = false;
    /// The size of a head, or the number of groups.
    int64_t number = 1;
    Shape ratios{};
    Shape order{};
    /// Of each head, if not all of it rotates.
    int64_t rotating = 0;
    int64_t firstRotating = 0;

    /// Which of the rows comes to stand here.
    int64_t sourceOf(int64_t row, int64_t rows) const;
    bool operator==(const Shuffle&) const = default;
};

struct Fit {
    RowView source{};
    RowView target{};
    /// Of equal length. At most one leaves rows out.
    Span from{};
    Span to{};
    Shuffle shuffle{};
    Agreement agreement{};

    bool takesAll() const { return from.length == source.rows; }
    bool fillsAll() const { return to.length == target.rows; }
    bool movesRows() const { return !takesAll() || !fillsAll() || shuffle.kind != Shuffle::Kind::None; }
};

/// What makes one slice of a target.
struct Tiling {
    /// In the order in which they are joined.
    std::vector<Fit> parts{};
    /// Where the one part leaves rows over: what they hold.
    std::optional<Padding> padding{};
};

/// What makes a target: one tiling, one for each index of its stack, or a constant.
struct Solution {
    std::vector<Tiling> slices{};
    Json constant{};
    /// Values did not choose it, or not from all its rivals.
    bool isByName = false;

    const Fit& first() const { return slices[0].parts[0]; }
};

/// Both halves of an example.
struct Example {
    Side from;
    Side to;

    /// The start of the nth row that the fit pairs.
    Samples rowOf(const Fit& fit, int64_t nth);
    /// About this many values from all over.
    Samples samplesOf(const Fit& fit, int64_t count);
    /// Sets the fit's agreement, and stops early if it is hopeless. Returns whether it is evidence.
    bool test(Fit& fit);
};

} // namespace ckptscope::learn
