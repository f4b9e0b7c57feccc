#pragma once

#include "app/gui/document/comparison.h"

#include <QAbstractItemModel>

namespace ckptscope::gui {

struct KeyFilter {
    /// Empty for all.
    StatusSet statuses{};
    /// Matches a key or its partner, so that pairs stay together.
    QString text{};

    bool isActive() const { return !statuses.empty() || !text.isEmpty(); }
};

/// One side's KeyTree, filtered. An index's internal id is its row in that tree.
class KeyTreeModel : public QAbstractItemModel {
    Q_OBJECT

public:
    enum Column { KeyColumn, ShapeColumn, TypeColumn, ParametersColumn, ColumnCount };

    KeyTreeModel(Side side, QObject* parent);

    /// Returns whether other rows are shown now.
    bool setContents(ComparisonPtr comparison, const KeyFilter& filter);

    Side side() const { return m_side; }
    const Comparison& comparison() const { return *m_comparison; }
    const KeyTree* tree() const { return m_comparison->sides[m_side].tree.get(); }
    const RowState& stateOf(int row) const { return m_comparison->rows[m_side][row]; }
    const std::vector<int>& shownChildren(int row) const { return m_children[row]; }
    QString textOf(int row, int column) const;
    /// Invalid if the row is filtered out.
    QModelIndex indexOf(int row) const;
    static int rowOf(const QModelIndex& index);

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& index) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    QVariant colourOf(int row, int column) const;

    Side m_side;
    ComparisonPtr m_comparison;
    std::vector<std::vector<int>> m_children;
    /// Each row's place among its shown siblings, or -1.
    std::vector<int> m_places;
};

} // namespace ckptscope::gui
