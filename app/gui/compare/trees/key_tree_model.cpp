#include "app/gui/compare/trees/key_tree_model.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "core/text/wording.h"

namespace ckptscope::gui {
namespace {

QString statusWords(StatusSet statuses)
{
    QStringList words;
    for (const Status status : allStatuses) {
        if (statuses.has(status)) {
            words << shown(namesOf(status).label);
        }
    }
    return words.join(", ");
}

} // namespace

KeyTreeModel::KeyTreeModel(Side side, QObject* parent) : QAbstractItemModel(parent), m_side(side) {}

bool KeyTreeModel::setContents(const Shown& shown, RowLayout layout)
{
    if (layout == m_layout) {
        m_shown = shown;
        if (rowCount() > 0) { // views redraw everything for a range, so the top level stands for all
            emit dataChanged(index(0, 0), index(rowCount() - 1, ColumnCount - 1));
        }
        return false;
    }
    beginResetModel();
    m_shown = shown;
    m_layout = std::move(layout);
    endResetModel();
    return true;
}

QModelIndex KeyTreeModel::indexOf(int row) const
{
    row = m_layout.standIn(row);
    return row == KeyTree::none ? QModelIndex() : createIndex(m_layout.place(row), 0, row);
}

int KeyTreeModel::rowOf(const QModelIndex& index)
{
    return index.isValid() ? static_cast<int>(index.internalId()) : KeyTree::none;
}

QModelIndex KeyTreeModel::index(int row, int column, const QModelIndex& parent) const
{
    return hasIndex(row, column, parent)
               ? createIndex(row, column, m_layout.children(std::max(rowOf(parent), KeyTree::top))[row])
               : QModelIndex();
}

QModelIndex KeyTreeModel::parent(const QModelIndex& index) const
{
    return index.isValid() ? indexOf(m_layout.parent(rowOf(index))) : QModelIndex();
}

int KeyTreeModel::rowCount(const QModelIndex& parent) const
{
    return parent.column() > 0 ? 0 : static_cast<int>(m_layout.children(std::max(rowOf(parent), KeyTree::top)).size());
}

int KeyTreeModel::columnCount(const QModelIndex& /*parent*/) const
{
    return ColumnCount;
}

QVariant KeyTreeModel::data(const QModelIndex& index, int role) const
{
    if (!index.isValid()) {
        return {};
    }
    const int row = rowOf(index);
    switch (role) {
    case Qt::DisplayRole: return textOf(row, index.column());
    case Qt::ForegroundRole: return colourOf(row, index.column());
    case Qt::TextAlignmentRole: return headerData(index.column(), Qt::Horizontal, role);
    case Qt::AccessibleDescriptionRole: return statusWords(stateOf(row).statuses);
    case Qt::ToolTipRole: {
        QStringList lines{shown(m_layout.nameOf(row)), stateOf(row).statuses.hasProblem()
                                                           ? statusWords(stateOf(row).statuses)
                                                           : statusOf(row).symbol + " " + statusOf(row).words};
        if ((*tree())[row].isKey()) {
            const Recipe& tensor = *comparison().weight(m_side, row).tensor;
            lines << shown(typeText(tensor)) << (tensor.presence() >= Presence::NotSaved ? shown(tensor.reason()) : "");
        }
        lines.removeAll("");
        return plainToolTip(lines.join('\n'));
    }
    default: return {};
    }
}

QString KeyTreeModel::textOf(int row, int column) const
{
    const KeyTree::Row& entry = (*tree())[row];
    const Recipe* tensor = entry.isKey() ? comparison().weight(m_side, row).tensor.get() : nullptr;
    if (column == KeyColumn) {
        return shown(m_layout.labelOf(row));
    }
    if (tensor && tensor->presence() >= Presence::NotSaved && column == ShapeColumn) {
        return tensor->presence() == Presence::NotSaved && m_side == Side::Model ? shown(shapeText(tensor->shape()))
               : tensor->presence() == Presence::NotSaved                        ? tr("not saved here")
                                                                                 : tr("unreadable");
    }
    if (tensor && !tensor->hasShape()) {
        return column != ShapeColumn ? "" : stateOf(row).statuses.has(Status::Matched) ? tr("unverified") : "?";
    }
    if (column == ParametersColumn) {
        return !tensor && entry.hasShapeless ? "?" : shown(shortCount(entry.parameters * m_layout.copies(row)));
    }
    return !tensor ? QString() : shown(column == ShapeColumn ? shapeText(tensor->shape()) : shortName(tensor->dtype()));
}

QVariant KeyTreeModel::colourOf(int row, int column) const
{
    const RowState& state = stateOf(row);
    if (column == KeyColumn) {
        return !state.statuses.empty() && state.statuses.worst() == Status::Excluded ? theme().muted : theme().text;
    }
    return theme().muted;
}

QString KeyTreeModel::otherShape(int row) const
{
    const RowState& state = stateOf(row);
    if (!(*tree())[row].isKey() || !state.statuses.has(Status::ShapeMismatch) || state.partner == KeyTree::none) {
        return {};
    }
    const Target& target =
        comparison().plan->targets[comparison().row(Side::Model, m_side == Side::Model ? row : state.partner).weight];
    const Tensor& other = m_side == Side::Model ? target.tensor : target.expected;
    return other && other->hasShape() ? shown(shapeText(other->shape())) : QString();
}

QVariant KeyTreeModel::headerData(int section, Qt::Orientation /*orientation*/, int role) const
{
    if (role == Qt::TextAlignmentRole) {
        const bool isNumber = section == ShapeColumn || section == ParametersColumn;
        return static_cast<int>(Qt::AlignVCenter | (isNumber ? Qt::AlignRight : Qt::AlignLeft));
    }
    return role == Qt::DisplayRole ? QStringList{tr("Key"), tr("Shape"), tr("Type"), tr("Params")}.value(section)
                                   : QVariant();
}

} // namespace ckptscope::gui
