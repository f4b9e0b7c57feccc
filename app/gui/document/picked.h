#pragma once

#include "app/gui/document/comparison.h"

#include <QString>

namespace ckptscope::gui {

/// A tensor that can be looked at.
struct Subject {
    /// "Checkpoint", "Difference".
    QString role{};
    QString key{};
    Tensor tensor{};
    /// Where its values come from; unset for a difference.
    std::optional<Side> side{};
    /// Its key on that side, if it is stored there as it is.
    std::string ownKey{};

    bool operator==(const Subject&) const = default;
};

/// The row that the user has selected.
struct Picked {
    ComparisonPtr comparison = compare({}, {});
    Side side = Side::Checkpoint;
    int row = KeyTree::none;
    /// The rows that are folded into one with it, itself included.
    std::vector<int> alike{};
    /// "layers.{0-31}.mlp".
    std::string foldedName{};
    /// Together they match just the keys that are shown in it, which are all unless a filter hides some.
    std::vector<std::string> patterns{};
    int64_t shownKeys = 0;
    /// If it heads a fold: the layers, and the scopes that they lie in, unless that is the top.
    std::vector<int> layers{};
    std::vector<int> layerScopes{};
    /// Whether it lies in a fold that leaves out some of its scope's layers.
    bool isOfSomeLayers = false;

    /// Whether it is a row, and not the whole side or nothing.
    bool isRow() const { return row > KeyTree::top; }
    Pointee pointee() const { return comparison->pointee(side, row); }
    /// The row of the model that a key is or feeds, or none.
    int modelRow() const { return side == Side::Model ? row : comparison->rows[side][row].partner; }

    bool isKey() const { return row != KeyTree::none && comparison->row(side, row).isKey(); }
    /// All that has values and to do with a key: its own tensor first, then the other side's, and their difference.
    std::vector<Subject> subjects() const;
};

} // namespace ckptscope::gui
