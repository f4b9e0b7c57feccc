#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope {

/// Dotted keys arranged by scope, for display. Siblings keep the file's order, except that numbered ones are
/// sorted by value. A scope that holds a single key is merged with it, as in "qkv.weight".
class KeyTree {
public:
    static constexpr int top = 0;
    static constexpr int none = -1;

    struct Row {
        std::string label{};
        std::string path{};
        int parent = none;
        /// Children always come later in rows() than their parent.
        std::vector<int> children{};
        /// For a key, its index in the weights.
        int weight = none;
        int64_t parameters = 0;
        int64_t keys = 0;
        /// Then `parameters` is too low.
        bool hasShapeless = false;

        bool isKey() const { return weight != none; }
    };

    explicit KeyTree(const std::vector<NamedTensor>& weights);

    const std::vector<Row>& rows() const { return m_rows; }
    const Row& operator[](int row) const { return m_rows[row]; }
    int rowOfWeight(size_t weight) const { return m_rowOfWeight[weight]; }
    /// The row with this path, or `none`.
    int find(std::string_view path) const;
    /// The weights at or below a row, in display order.
    std::vector<size_t> weightsUnder(int row) const;

private:
    int addRow(int parent, std::string_view label, std::string_view path);
    void sortNumbered(std::vector<int>& siblings) const;

    std::vector<Row> m_rows;
    std::vector<int> m_rowOfWeight;
};

} // namespace ckptscope
