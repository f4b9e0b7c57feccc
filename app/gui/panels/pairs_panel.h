#pragma once

#include "app/gui/document/key_filter.h"

#include <QAbstractTableModel>
#include <QWidget>

class QTableView;

namespace ckptscope::gui {

/// A line for each checkpoint key that feeds a model key, and for each key that has no partner.
class PairsModel : public QAbstractTableModel {
    Q_OBJECT

public:
    enum Column {
        StatusColumn,
        SourceColumn,
        SourceShapeColumn,
        TargetColumn,
        TargetShapeColumn,
        RulesColumn,
        ColumnCount
    };

    using QAbstractTableModel::QAbstractTableModel;

    void setContents(ComparisonPtr comparison, const KeyFilter& filter);
    /// Rows of the two trees; either may be none.
    PerSide<int> rowsAt(int line) const { return m_lines[line]; }

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    QString textOf(PerSide<int> rows, int column) const;
    std::optional<Status> statusOf(PerSide<int> rows) const;

    ComparisonPtr m_comparison;
    std::vector<PerSide<int>> m_lines;
};

/// Those lines with nothing folded, for a review. It follows the trees' filter.
class PairsPanel : public QWidget {
    Q_OBJECT

public:
    PairsPanel();

    void setContents(ComparisonPtr comparison, const KeyFilter& filter);

signals:
    void rowChosen(Side side, int row);

protected:
    void showEvent(QShowEvent* event) override;

private:
    PairsModel* m_model;
    QTableView* m_list;
    /// What to show once it is looked at.
    ComparisonPtr m_pending;
    KeyFilter m_filter;
};

} // namespace ckptscope::gui
