#pragma once

#include "core/suggest/outline/outline.h"

namespace ckptscope::suggest {

/// A module, or several that the other side may keep as one: q, k and v, or the same matrix of every expert.
struct Unit {
    /// Part by part, and within a part in the order of the stack.
    std::vector<size_t> modules{};
    size_t parts = 1;
    bool isStacked = false;
    /// As one tensor, for each role that all the modules have. Unset where the model gives none.
    std::map<std::string_view, std::optional<Shape>> shapes{};
    std::string_view mainRole{};
    /// Within the region.
    std::string path{};
    Meaning meaning{};
    /// Nothing but their sizes says that these parts belong together, or in which order; or its name has two meanings.
    bool isGuess = false;

    bool isSingle() const { return modules.size() == 1; }
    const std::optional<Shape>& shape() const { return shapes.at(mainRole); }
};

std::vector<Unit> singleUnits(const Outline& outline, const std::vector<size_t>& modules, std::string_view region);
/// The stacks and fusions of `singles` whose size some unit of the other side has.
std::vector<Unit> compositeUnits(const std::vector<Unit>& singles, const std::vector<Unit>& others);

} // namespace ckptscope::suggest
