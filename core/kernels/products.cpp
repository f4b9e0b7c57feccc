#include "core/kernels/products.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace ckptscope::kernels {
namespace {

constexpr int64_t tileRows = 6;

/// Six rows of two vectors, with what they are multiplied by, just fit the registers of AVX2.
template <typename Vector>
[[gnu::always_inline]] inline void multiplyTile(const std::array<const double*, tileRows>& left, const double* panel,
                                                int64_t rank, double* tile)
{
    constexpr int64_t lanes = sizeof(Vector) / sizeof(double);
    for (int64_t column = 0; column < Panels::width; column += 2 * lanes) {
        std::array<Vector, 2 * tileRows> sums{};
        for (int64_t k = 0; k < rank; ++k) {
            Vector first;
            Vector second;
            std::memcpy(&first, panel + k * Panels::width + column, sizeof first);
            std::memcpy(&second, panel + k * Panels::width + column + lanes, sizeof second);
#pragma GCC unroll 6
            for (int64_t row = 0; row < tileRows; ++row) {
                sums[2 * row] += left[row][k] * first;
                sums[2 * row + 1] += left[row][k] * second;
            }
        }
#pragma GCC unroll 12
        for (int64_t each = 0; each < 2 * tileRows; ++each) {
            const Vector sum = sums[each];
            std::memcpy(tile + each / 2 * Panels::width + column + each % 2 * lanes, &sum, sizeof sum);
        }
    }
}

template <typename Vector, typename Float>
[[gnu::always_inline]] inline void addTiles(const Product& product, Float* out)
{
    const auto [left, rows, right, firstColumn, columns, scale] = product;
    // So many panels stay in the cache while all rows pass them.
    constexpr int64_t stretch = 32 * Panels::width;
    const int64_t endColumn = firstColumn + columns;
    std::array<double, tileRows * Panels::width> tile{};
    for (int64_t start = firstColumn / Panels::width * Panels::width; start < endColumn; start += stretch) {
        for (int64_t firstRow = 0; firstRow < rows; firstRow += tileRows) {
            std::array<const double*, tileRows> leftRows{};
            for (int64_t row = 0; row < tileRows; ++row) {
                leftRows[row] = left + std::min(firstRow + row, rows - 1) * right->rank();
            }
            for (int64_t column = start; column < std::min(start + stretch, endColumn); column += Panels::width) {
                multiplyTile<Vector>(leftRows, right->panel(column / Panels::width), right->rank(), tile.data());
                const int64_t from = std::max(column, firstColumn);
                const int64_t count = std::min(column + Panels::width, endColumn) - from;
                for (int64_t row = 0; row < std::min(tileRows, rows - firstRow); ++row) {
                    Float* values = out + (firstRow + row) * columns + from - firstColumn;
                    const double* sums = &tile[row * Panels::width + from - column];
                    for (int64_t i = 0; i < count; ++i) {
                        values[i] = static_cast<Float>(values[i] + scale * sums[i]);
                    }
                }
            }
        }
    }
}

using TwoDoubles [[gnu::vector_size(16)]] = double;

#ifdef __x86_64__
using FourDoubles [[gnu::vector_size(32)]] = double;
using EightDoubles [[gnu::vector_size(64)]] = double;

template <typename Float>
[[gnu::target("avx2,fma")]] void addWithAvx2(const Product& product, Float* out)
{
    addTiles<FourDoubles>(product, out);
}

template <typename Float>
[[gnu::target("avx512f,fma")]] void addWithAvx512(const Product& product, Float* out)
{
    addTiles<EightDoubles>(product, out);
}
#endif

template <typename Float>
void addWithWidestVectors(const Product& product, Float* out)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) {
        return addWithAvx512(product, out);
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return addWithAvx2(product, out);
    }
#endif
    addTiles<TwoDoubles>(product, out);
}

} // namespace

Panels::Panels(int64_t rank, int64_t columns)
    : m_rank(rank), m_columns(columns), m_values(rank * ((columns + width - 1) / width * width))
{
}

void Panels::setRows(int64_t firstRow, std::span<const double> values)
{
    for (int64_t row = 0; row * m_columns < std::ssize(values); ++row) {
        for (int64_t column = 0; column < m_columns; column += width) {
            std::copy_n(&values[row * m_columns + column], std::min(width, m_columns - column),
                        &m_values[column * m_rank + (firstRow + row) * width]);
        }
    }
}

void addProduct(const Product& product, float* out)
{
    addWithWidestVectors(product, out);
}

void addProduct(const Product& product, double* out)
{
    addWithWidestVectors(product, out);
}

} // namespace ckptscope::kernels
