#include "core/values/heatmap.h"

#include "core/io/checked.h"
#include "core/kernels/scans.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ckptscope {

Extent matrixOf(const Shape& shape)
{
    Extent best{1, elementCount(shape)};
    Extent cut = best;
    for (size_t dim = 0; dim + 1 < shape.size() && cut.columns > 0; ++dim) {
        cut = {cut.rows * shape[dim], cut.columns / shape[dim]};
        if (dim == 0 || std::max(cut.rows, cut.columns) < std::max(best.rows, best.columns)) {
            best = cut;
        }
    }
    return best;
}

Heatmap::Heatmap(Extent matrix, Region region, Extent mostCells)
    : m_matrix(matrix),
      m_region(region),
      m_cellSize{std::max<int64_t>(dividedUp(region.size.rows, mostCells.rows), 1),
                 std::max<int64_t>(dividedUp(region.size.columns, mostCells.columns), 1)},
      m_cells{dividedUp(region.size.rows, m_cellSize.rows), dividedUp(region.size.columns, m_cellSize.columns)},
      m_grid(m_cells.rows * m_cells.columns)
{
}

void Heatmap::add(int64_t first, std::span<const double> values)
{
    while (!values.empty()) {
        const int64_t row = first / m_matrix.columns - m_region.start.rows;
        const int64_t column = first % m_matrix.columns - m_region.start.columns;
        Cell* cell = &m_grid[row / m_cellSize.rows * m_cells.columns + column / m_cellSize.columns];
        int64_t left = std::min(std::ssize(values), m_region.size.columns - column);
        for (int64_t room = m_cellSize.columns - column % m_cellSize.columns; left > 0; room = m_cellSize.columns) {
            const int64_t count = std::min(room, left);
            const size_t extreme = kernels::placeOfExtreme(values.first(count));
            if (cell->place < 0 || kernels::placeOfExtreme(std::array{cell->value, values[extreme]}) == 1) {
                *cell = {values[extreme], first + static_cast<int64_t>(extreme)};
            }
            values = values.subspan(count);
            first += count;
            left -= count;
            ++cell;
        }
    }
}

double Heatmap::reach() const
{
    double reach = 0;
    for (const Cell& cell : m_grid) {
        reach = std::isfinite(cell.value) ? std::max(reach, std::abs(cell.value)) : reach;
    }
    return reach;
}

} // namespace ckptscope
