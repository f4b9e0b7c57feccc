#include "app/gui/compare/key_tree_model.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "core/io/text.h"

namespace ckptscope::gui {
namespace {

std::vector<std::vector<int>> filteredChildren(const Comparison& comparison, Side side, const KeyFilter& filter)
{
    const auto mentions = [&](Side where, int row) {
        return row != KeyTree::none &&
               QString::fromStdString(comparison.row(where, row).path).contains(filter.text, Qt::CaseInsensitive);
    };
    // What is missing on one side is most likely unexpected on the other, and there must be something to drag.
    StatusSet statuses = filter.statuses;
    if (statuses.has(Status::Missing) || statuses.has(Status::Unexpected)) {
        statuses.add(side == Side::Model ? Status::Missing : Status::Unexpected);
    }
    const auto accepts = [&](int row) {
        const RowState& state = comparison.rows[side][row];
        return (statuses.empty() || statuses.intersects(state.statuses)) &&
               (filter.text.isEmpty() || mentions(side, row) || mentions(opposite(side), state.partner));
    };
    std::vector<std::vector<int>> children(std::max<size_t>(comparison.rows[side].size(), 1));
    for (int row = static_cast<int>(comparison.rows[side].size()) - 1; row >= KeyTree::top; --row) {
        for (const int child : comparison.row(side, row).children) {
            if (comparison.row(side, child).isKey() ? accepts(child) : !children[child].empty()) {
                children[row].push_back(child);
            }
        }
    }
    return children;
}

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

KeyTreeModel::KeyTreeModel(Side side, QObject* parent)
    : QAbstractItemModel(parent), m_side(side), m_comparison(compare({}, {})), m_children(1), m_places(1, -1)
{
}

bool KeyTreeModel::setContents(ComparisonPtr comparison, const KeyFilter& filter)
{
    auto children = filteredChildren(*comparison, m_side, filter);
    if (comparison->sides[m_side].tree.get() == tree() && children == m_children) {
        m_comparison = std::move(comparison);
        if (rowCount() > 0) { // views redraw everything for a range, so the top level stands for all
            emit dataChanged(index(0, 0), index(rowCount() - 1, ColumnCount - 1));
        }
        return false;
    }
    beginResetModel();
    m_comparison = std::move(comparison);
    m_children = std::move(children);
    m_places.assign(m_children.size(), -1);
    for (const std::vector<int>& siblings : m_children) {
        for (int place = 0; place < std::ssize(siblings); ++place) {
            m_places[siblings[place]] = place;
        }
    }
    endResetModel();
    return true;
}

QModelIndex KeyTreeModel::indexOf(int row) const
{
    const bool isShown = row > KeyTree::top && row < std::ssize(m_places) && m_places[row] >= 0;
    return isShown ? createIndex(m_places[row], 0, row) : QModelIndex();
}

int KeyTreeModel::rowOf(const QModelIndex& index)
{
    return index.isValid() ? static_cast<int>(index.internalId()) : KeyTree::none;
}

QModelIndex KeyTreeModel::index(int row, int column, const QModelIndex& parent) const
{
    return hasIndex(row, column, parent)
               ? createIndex(row, column, m_children[std::max(rowOf(parent), KeyTree::top)][row])
               : QModelIndex();
}

QModelIndex KeyTreeModel::parent(const QModelIndex& index) const
{
    return index.isValid() ? indexOf((*tree())[rowOf(index)].parent) : QModelIndex();
}

int KeyTreeModel::rowCount(const QModelIndex& parent) const
{
    return parent.column() > 0 ? 0 : static_cast<int>(m_children[std::max(rowOf(parent), KeyTree::top)].size());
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
        QStringList lines{shown((*tree())[row].path), statusWords(stateOf(row).statuses)};
        if ((*tree())[row].isKey()) {
            const Recipe& tensor = *m_comparison->weight(m_side, row).tensor;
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
    const Recipe* tensor = entry.isKey() ? m_comparison->weight(m_side, row).tensor.get() : nullptr;
    if (column == KeyColumn) {
        return shown(entry.label);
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
        return !tensor && entry.hasShapeless ? "?" : shown(shortCount(entry.parameters));
    }
    return !tensor ? QString() : shown(column == ShapeColumn ? shapeText(tensor->shape()) : shortName(tensor->dtype()));
}

QVariant KeyTreeModel::colourOf(int row, int column) const
{
    const RowState& state = stateOf(row);
    if (column == KeyColumn) {
        return !state.statuses.empty() && state.statuses.worst() == Status::Excluded ? theme().muted : theme().text;
    }
    return column == ShapeColumn && state.statuses.has(Status::ShapeMismatch) ? theme().shape : theme().muted;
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
