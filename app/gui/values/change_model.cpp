#include "app/gui/values/change_model.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "core/values/numbers.h"

#include <cmath>

namespace ckptscope::gui {
namespace {

/// Rises with how much has changed.
double rankOf(const TensorChange& line, int column)
{
    const Change& change = line.change;
    const std::array<double, ChangeModel::ColumnCount> ranks{change.isIdentical()          ? 0.0
                                                             : change.beyondTolerance == 0 ? 1.0
                                                                                           : 2.0,
                                                             static_cast<double>(line.target), change.largest(),
                                                             change.relative(), -change.cosine()};
    const bool isUnknown = std::isnan(ranks[column]) || ((!line.failure.empty() || change.nansA + change.nansB > 0) &&
                                                         column != ChangeModel::KeyColumn);
    return isUnknown ? INFINITY : ranks[column];
}

} // namespace

void ChangeModel::reset(PlanPtr plan)
{
    beginResetModel();
    m_plan = std::move(plan);
    m_changes.clear();
    endResetModel();
}

void ChangeModel::append(const std::vector<TensorChange>& changes)
{
    if (!changes.empty()) {
        beginInsertRows({}, rowCount(), rowCount() + static_cast<int>(changes.size()) - 1);
        m_changes.insert(m_changes.end(), changes.begin(), changes.end());
        endInsertRows();
    }
}

int ChangeModel::rowCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : static_cast<int>(m_changes.size());
}

int ChangeModel::columnCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : ColumnCount;
}

QString ChangeModel::textOf(const TensorChange& line, int column) const
{
    const Change& change = line.change;
    if (column == KeyColumn) {
        return shown(m_plan->targets[line.target].key);
    }
    if (!line.failure.empty()) {
        return column == VerdictColumn ? tr("? unreadable") : "";
    }
    switch (column) {
    case LargestColumn: return shown(change.text(change.largest()));
    case RelativeColumn: return shown(change.text(change.relative()));
    case CosineColumn: return shown(cosineText(change.cosine()));
    default:
        if (change.nansA + change.nansB > 0) {
            return tr("✗ NaN");
        }
        return shown(change.symbol()) + " " +
               (change.isIdentical()          ? tr("identical")
                : change.beyondTolerance == 0 ? tr("close")
                                              : tr("different"));
    }
}

QVariant ChangeModel::data(const QModelIndex& index, int role) const
{
    if (!index.isValid()) {
        return {};
    }
    const TensorChange& line = m_changes[index.row()];
    const Change& change = line.change;
    switch (role) {
    case Qt::DisplayRole: return textOf(line, index.column());
    case Qt::TextAlignmentRole: return headerData(index.column(), Qt::Horizontal, role);
    case Qt::FontRole: return index.column() == KeyColumn ? keyFont() : QVariant();
    case Qt::ToolTipRole:
        return plainToolTip(textOf(line, KeyColumn) + '\n' +
                            (line.failure.empty() ? tr("%1 of %2 elements differ\n%3")
                                                        .arg(change.differing)
                                                        .arg(change.count)
                                                        .arg(shown(change.nonFiniteText("checkpoint", "model")))
                                                        .trimmed()
                                                  : shown(line.failure)));
    case Qt::ForegroundRole:
        if (index.column() != VerdictColumn) {
            return theme().text;
        }
        return !line.failure.empty() || change.nansA + change.nansB > 0 ? theme().bad
               : change.beyondTolerance == 0                            ? theme().good
                                                                        : theme().shape;
    default: return {};
    }
}

QVariant ChangeModel::headerData(int section, Qt::Orientation orientation, int role) const
{
    if (role == Qt::TextAlignmentRole) {
        return static_cast<int>(Qt::AlignVCenter | (section > KeyColumn ? Qt::AlignRight : Qt::AlignLeft));
    }
    QStringList titles{tr("Values"), tr("Key"), tr("Largest"), tr("Relative"), tr("Cosine")};
    titles[m_sortColumn] += m_order == Qt::AscendingOrder ? " ▾" : " ▴";
    return role == Qt::DisplayRole && orientation == Qt::Horizontal ? titles.value(section) : QVariant();
}

void ChangeModel::sort(int column, Qt::SortOrder order)
{
    beginResetModel();
    m_sortColumn = column = column < 0 ? KeyColumn : column;
    m_order = order;
    // One click puts the most changed first, and counters last.
    const double sign = (order == Qt::AscendingOrder) == (column == KeyColumn) ? 1 : -1;
    std::ranges::sort(m_changes, {}, [&](const TensorChange& line) {
        return std::tuple(column != KeyColumn && isCounter(m_plan->targets[line.target]), sign * rankOf(line, column),
                          line.target);
    });
    endResetModel();
}

} // namespace ckptscope::gui
