#pragma once

#include "app/gui/compare/aligned/alignment.h"
#include "app/gui/compare/aligned/change_bars.h"

#include <QAbstractTableModel>

namespace ckptscope::gui {

/// An Alignment's lines as text, for the view and for screen readers.
class AlignedModel : public QAbstractTableModel {
    Q_OBJECT

public:
    enum Column { SourceColumn, HowColumn, TargetColumn, ColumnCount };
    static constexpr Column columnOf(Side side) { return side == Side::Checkpoint ? SourceColumn : TargetColumn; }

    using QAbstractTableModel::QAbstractTableModel;

    const Alignment& alignment() const { return m_alignment; }
    const AlignedLine& line(int index) const { return m_alignment.lines()[index]; }
    /// The only way to change it.
    void change(const std::function<void(Alignment&)>& act);
    /// Unless null, they take the place of how each key is made.
    void setChanges(Changes changes);
    /// Null unless it has a bar for this line.
    const ChangeBars* barsFor(const AlignedLine& line) const;

    QString nameOf(const AlignedLine& line, Side side) const;
    QString shapeOf(const AlignedLine& line, Side side) const;
    /// "×28", "fold", or empty if the line has no layers.
    QString foldText(const AlignedLine& line) const;

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    QString howText(const AlignedLine& line) const;
    QString tipOf(const AlignedLine& line, int column) const;

    Alignment m_alignment;
    Changes m_changes;
    ChangeBars m_bars;
};

} // namespace ckptscope::gui
