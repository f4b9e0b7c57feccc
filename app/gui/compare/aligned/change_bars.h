#pragma once

#include "app/gui/compare/row_layout.h"
#include "core/values/compare.h"

class QPainter;

namespace ckptscope::gui {

using Changes = std::shared_ptr<const std::vector<TensorChange>>;

/// How much the values have changed at each shown row of the model: the most among the keys that it stands for.
class ChangeBars {
public:
    ChangeBars() = default;
    /// The changes are of the comparison's plan.
    ChangeBars(const Comparison& comparison, const RowLayout& layout, const std::vector<TensorChange>& changes);

    /// "0.012", "identical", "1 NaN in the checkpoint"; empty if nothing in the row was compared.
    QString textOf(int row) const;
    void paint(QPainter& painter, const QRect& cell, int row) const;

private:
    struct Entry {
        const TensorChange* most = nullptr;
        bool isCounter = false;
        std::pair<int, double> rank{-1, 0};
    };

    std::unordered_map<int, Entry> m_rows;
    double m_longest = 0;
};

} // namespace ckptscope::gui
