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

    bool isKey() const { return row != KeyTree::none && comparison->row(side, row).isKey(); }
    /// All that has values and to do with a key: its own tensor first, then the other side's, and their difference.
    std::vector<Subject> subjects() const;
};

} // namespace ckptscope::gui
