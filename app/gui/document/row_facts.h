#pragma once

#include "core/tensor/key_tree.h"

#include <unordered_map>

namespace ckptscope::gui {

/// What no rule changes about the rows of a tree, worked out once since that takes longer than an edit may.
struct RowFacts {
    struct Row {
        size_t labelHash = 0;
        /// For a key, a hash of its shape and type.
        size_t likeness = 0;
        /// Its place when the whole tree is listed.
        int order = 0;
    };

    /// The tree must outlive it.
    RowFacts(const KeyTree& tree, const std::vector<NamedTensor>& weights);

    const Row& operator[](int row) const { return rows[row]; }
    /// None if there is no such scope.
    int scopeNamed(std::string_view path) const;

    std::vector<Row> rows;
    std::unordered_map<std::string_view, int> scopes;
};

/// It may be null.
size_t likenessOf(const Recipe* tensor);

/// For each scope of a tree, that of the same name in another, or none.
std::vector<int> namesakesOf(const KeyTree& tree, const RowFacts& other);

} // namespace ckptscope::gui
