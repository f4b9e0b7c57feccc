#pragma once

#include "core/tensor/shape.h"

namespace ckptscope {

/// A size or a place in a matrix.
struct Extent {
    int64_t rows = 0;
    int64_t columns = 0;

    bool operator==(const Extent&) const = default;
};

struct Region {
    Extent start;
    Extent size;

    bool operator==(const Region&) const = default;
};

/// A tensor as a matrix: its leading dimensions are the rows and the others the columns, divided where that comes
/// nearest to a square.
Extent matrixOf(const Shape& shape);

/// A region of such a matrix, reduced to cells. Each keeps its most extreme element and not the mean, which would
/// hide an outlier.
class Heatmap {
public:
    struct Cell {
        double value = 0;
        /// In the flattened tensor; negative until something has been read.
        int64_t place = -1;
    };

    Heatmap() = default;
    Heatmap(Extent matrix, Region region, Extent mostCells);

    /// Takes elements of the flattened tensor that lie in the region, from `first` on.
    void add(int64_t first, std::span<const double> values);

    const Region& region() const { return m_region; }
    Extent cells() const { return m_cells; }
    /// The elements to a cell. Those at the far edges may have fewer.
    Extent cellSize() const { return m_cellSize; }
    const Cell& at(int64_t row, int64_t column) const { return m_grid[row * m_cells.columns + column]; }
    /// The largest finite magnitude among the cells.
    double reach() const;

private:
    Extent m_matrix;
    Region m_region;
    Extent m_cellSize;
    Extent m_cells;
    std::vector<Cell> m_grid;
};

} // namespace ckptscope
