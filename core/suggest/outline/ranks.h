#pragma once

#include "core/suggest/outline/units.h"

#include <array>

/// Order as evidence of which units belong together.
namespace ckptscope::suggest {

/// A unit's rank among some others, which counts only against an equal number of them.
struct Rank {
    size_t place = 0;
    size_t among = 0;

    bool agrees(const Rank& other) const { return among > 1 && among == other.among && place == other.place; }
};

struct Ranks {
    /// Among the units of its shape: as a model runs, and as the file has them.
    Rank running;
    Rank declared;
    /// Among those of its shape that differ from it only in numbers.
    Rank numbered;
    /// Whether it lies in a scope within the region, and how many of its shape do and do not.
    bool isInner = false;
    std::array<size_t, 2> levels{};

    /// Where both sides keep as many at each level, none has moved to the other.
    bool crossesLevels(const Ranks& other) const { return isInner != other.isInner && levels == other.levels; }
};

/// Whether the names tell which runs first. Numbers do so only behind the same word: bn1 may come before block.0.
bool areOrdered(const Unit& first, const Unit& second);

/// Whether a scope is a part of the region, and not all of it.
bool isInner(const Outline& side, size_t scope, size_t region);

/// One for each unit.
std::vector<Ranks> ranksOf(const std::vector<Unit>& units, const Outline& side, size_t region);

} // namespace ckptscope::suggest
