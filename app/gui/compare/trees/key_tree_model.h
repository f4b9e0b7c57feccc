#pragma once

#include "app/gui/compare/key_view.h"

#include <QAbstractItemModel>

namespace ckptscope::gui {

/// One side's KeyTree, filtered and folded. An index's internal id is its row in that tree.
class KeyTreeModel : public QAbstractItemModel {
    Q_OBJECT

public:
    enum Column { KeyColumn, ShapeColumn, TypeColumn, ParametersColumn, ColumnCount };

    KeyTreeModel(Side side, QObject* parent);

    /// Returns whether other rows are shown now.
    bool setContents(const Shown& shown, RowLayout layout);

    Side side() const { return m_side; }
    const Comparison& comparison() const { return *m_shown.comparison; }
    const KeyTree* tree() const { return comparison().sides[m_side].tree.get(); }
    const RowState& stateOf(int row) const { return comparison().rows[m_side][row]; }
    const RowLayout& layout() const { return m_layout; }
    const Shown& contents() const { return m_shown; }
    RowStatus statusOf(int row) const { return m_shown.statusOf(m_side, row); }
    Picked pick(int row) const { return m_layout.pick(m_shown.comparison, m_side, row); }
    QString textOf(int row, int column) const;
    /// The shape that a key of the wrong shape is held against, or empty.
    QString otherShape(int row) const;
    /// Of the row that stands in for this one; invalid if it is filtered out.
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
    Shown m_shown;
    RowLayout m_layout;
};

} // namespace ckptscope::gui
