#pragma once

#include "core/remap/plan.h"
#include "core/values/slabs.h"

namespace ckptscope {

/// As in torch.isclose with equal_nan: |a − b| ≤ absolute + relative × |b|.
struct Tolerance {
    double absolute = 0;
    double relative = 0;

    bool operator==(const Tolerance&) const = default;
};

/// How a tensor `a` differs from `b`. The sums are in float64, over the places where both are finite.
struct Change {
    int64_t count = 0;
    int64_t differing = 0;
    int64_t beyondTolerance = 0;
    /// Places where one is NaN or infinite, and the other is not the same.
    int64_t nonFinite = 0;
    double largestFinite = 0;
    double squaredDifference = 0;
    double squaredA = 0;
    double squaredB = 0;
    double product = 0;
    /// In each tensor, whatever the other holds there.
    int64_t nansA = 0;
    int64_t infinitiesA = 0;
    int64_t nansB = 0;
    int64_t infinitiesB = 0;

    /// By value: the types may differ, and so may the sign of a zero.
    bool isIdentical() const { return differing == 0; }
    /// The largest |a − b|; infinite if `nonFinite` has any.
    double largest() const;
    /// ‖a − b‖ / ‖b‖.
    double relative() const;
    /// 1 if they are identical, and otherwise NaN if either is all zeros or `nonFinite` has any.
    double cosine() const;
    /// =, ≈ or ≠.
    std::string_view symbol() const { return isIdentical() ? "=" : beyondTolerance == 0 ? "≈" : "≠"; }
    Change& operator+=(const Change& other);

    /// One of its measures for people, who would take the infinity that a NaN causes for an Inf in the file.
    std::string text(double measure) const;
    /// "1 NaN in the checkpoint", given the names of `a` and `b`; empty if all values are finite.
    std::string nonFiniteText(std::string_view nameA, std::string_view nameB) const;
};

/// A key that both sides have.
struct TensorChange {
    /// Into the plan's targets.
    size_t target = 0;
    Change change{};
    /// Why it could not be compared, or empty.
    std::string failure{};
};

/// Whether it holds whole numbers, such as batch norm's count of steps, whose change would outweigh every weight's.
bool isCounter(const Target& target);

/// The change of all the keys in one layer, or in one scope outside the layers.
struct LayerChange {
    std::string name;
    Change change;
    /// Into the plan's targets.
    std::vector<size_t> targets;
    /// Its keys that are missing, of the wrong shape, excluded or unreadable.
    int64_t notCompared = 0;

    /// "0.012", or "identical (1 key not compared)".
    std::string text() const;
};

/// Throws unless both sides of the plan have values.
void requireValues(const Plan& plan);

/// Compares what the rules make of the checkpoint with the model's own values, for every key that matches, in the
/// model's order. `finished` gets each as soon as it is known, from the working threads, one at a time.
std::vector<TensorChange> compareValues(const Plan& plan, Tolerance tolerance = {}, const Work& work = {},
                                        const std::function<void(const TensorChange&)>& finished = {});

/// In the model's order, with numbered layers in theirs.
std::vector<LayerChange> changesByLayer(const Plan& plan, const std::vector<TensorChange>& changes);

/// "Not compared: 2 missing, 1 excluded", or nothing.
std::string notComparedText(const Plan& plan);
/// With the digits that tell it from 1.
std::string cosineText(double cosine);

struct ChangeTally {
    int64_t identical = 0;
    int64_t withinTolerance = 0;
    int64_t different = 0;
    int64_t failed = 0;

    explicit ChangeTally(const std::vector<TensorChange>& changes);
    /// "140 identical, 8 different".
    std::string text() const;
};

} // namespace ckptscope
