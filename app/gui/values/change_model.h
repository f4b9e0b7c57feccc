#pragma once

#include "core/values/compare.h"

#include <QAbstractTableModel>

namespace ckptscope::gui {

/// A line for each tensor that has been compared.
class ChangeModel : public QAbstractTableModel {
    Q_OBJECT

public:
    enum Column { VerdictColumn, KeyColumn, LargestColumn, RelativeColumn, CosineColumn, ColumnCount };

    using QAbstractTableModel::QAbstractTableModel;

    /// The plan may be null.
    void reset(PlanPtr plan);
    /// At the end, so that lines hold still while more come in.
    void append(const std::vector<TensorChange>& changes);
    const std::vector<TensorChange>& changes() const { return m_changes; }

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    /// By key means in the model's order.
    void sort(int column, Qt::SortOrder order) override;

private:
    QString textOf(const TensorChange& line, int column) const;

    int m_sortColumn = KeyColumn;
    Qt::SortOrder m_order = Qt::AscendingOrder;
    PlanPtr m_plan;
    std::vector<TensorChange> m_changes;
};

} // namespace ckptscope::gui
