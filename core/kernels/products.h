#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ckptscope::kernels {

/// The right factor of a product, laid out for addProduct.
class Panels {
public:
    static constexpr int64_t width = 16;

    Panels(int64_t rank, int64_t columns);

    /// Fills in rows from `firstRow` on.
    void setRows(int64_t firstRow, std::span<const double> values);
    int64_t rank() const { return m_rank; }
    /// `rank` rows of `width` columns.
    const double* panel(int64_t index) const { return &m_values[index * m_rank * width]; }

private:
    int64_t m_rank;
    int64_t m_columns;
    std::vector<double> m_values;
};

/// Some rows and columns of `scale * left @ right`.
struct Product {
    const double* left = nullptr;
    int64_t rows = 0;
    const Panels* right = nullptr;
    int64_t firstColumn = 0;
    int64_t columns = 0;
    double scale = 1;
};

/// Each element is summed in fp64 and in one order, however the product is cut up. LibTorch would take longer to load
/// than this takes for most adapters.
void addProduct(const Product& product, float* out);
void addProduct(const Product& product, double* out);

} // namespace ckptscope::kernels
