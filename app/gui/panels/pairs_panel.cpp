#include "app/gui/panels/pairs_panel.h"

#include "app/gui/common/styled_text.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QTableView>

namespace ckptscope::gui {

void PairsModel::setContents(ComparisonPtr comparison, const KeyFilter& filter)
{
    beginResetModel();
    m_comparison = std::move(comparison);
    m_lines.clear();
    for (const Side side : {Side::Model, Side::Checkpoint}) {
        const KeyTree* tree = m_comparison->sides[side].tree.get();
        for (const size_t weight : tree ? tree->weightsUnder(KeyTree::top) : std::vector<size_t>()) {
            const int row = tree->rowOfWeight(weight);
            if (!filter.accepts(*m_comparison, side, row)) {
                continue;
            }
            if (m_comparison->rows[side][row].partner == KeyTree::none) {
                m_lines.emplace_back(KeyTree::none, KeyTree::none)[side] = row;
            } else if (side == Side::Model) {
                for (const size_t source : m_comparison->plan->targets[weight].sources) {
                    m_lines.push_back({m_comparison->sides.checkpoint.tree->rowOfWeight(source), row});
                }
            }
        }
    }
    endResetModel();
}

int PairsModel::rowCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : static_cast<int>(m_lines.size());
}

int PairsModel::columnCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : ColumnCount;
}

std::optional<Status> PairsModel::statusOf(PerSide<int> rows) const
{
    const Side side = rows.model == KeyTree::none ? Side::Checkpoint : Side::Model;
    const StatusSet statuses = m_comparison->rows[side][rows[side]].statuses;
    return statuses.empty() ? std::nullopt : std::optional(statuses.worst());
}

QString PairsModel::textOf(PerSide<int> rows, int column) const
{
    if (column == StatusColumn) {
        const auto status = statusOf(rows);
        return status ? statusText(*status) : "";
    }
    if (column == RulesColumn) {
        QStringList numbers;
        if (const PlanPtr& plan = m_comparison->plan) {
            for (const size_t rule :
                 rows.model == KeyTree::none
                     ? plan->sources[m_comparison->row(Side::Checkpoint, rows.checkpoint).weight].rules
                     : plan->targets[m_comparison->row(Side::Model, rows.model).weight].rules) {
                numbers << QString::number(rule + 1);
            }
        }
        return numbers.join(", ");
    }
    const Side side = column < TargetColumn ? Side::Checkpoint : Side::Model;
    if (rows[side] == KeyTree::none) {
        return {};
    }
    const auto& [key, tensor] = m_comparison->weight(side, rows[side]);
    return column == SourceColumn || column == TargetColumn ? shown(key)
           : tensor->hasShape()                             ? shown(shapeText(tensor->shape()))
                                                            : "?";
}

QVariant PairsModel::data(const QModelIndex& index, int role) const
{
    if (!index.isValid()) {
        return {};
    }
    const PerSide<int> rows = m_lines[index.row()];
    const int column = index.column();
    if (role == Qt::DisplayRole || role == Qt::ToolTipRole) {
        return role == Qt::DisplayRole ? textOf(rows, column) : plainToolTip(textOf(rows, column));
    }
    if (role != styledTextRole) {
        return {};
    }
    const QString text = textOf(rows, column);
    if (column == StatusColumn || column == RulesColumn) {
        const auto status = column == StatusColumn ? statusOf(rows) : std::nullopt;
        return QVariant::fromValue(StyledText{{text, status ? theme().colourOf(*status) : theme().muted, QFont()}});
    }
    const QString other = textOf(rows, column + (column < TargetColumn ? 2 : -2));
    return QVariant::fromValue(column == SourceColumn || column == TargetColumn ? keyAgainst(text, other)
                                                                                : shapeAgainst(text, other));
}

QVariant PairsModel::headerData(int section, Qt::Orientation orientation, int role) const
{
    const QStringList titles{tr("Status"), tr("Checkpoint"), tr("Shape"), tr("Model"), tr("Shape"), tr("Rules")};
    return role == Qt::DisplayRole && orientation == Qt::Horizontal ? titles.value(section) : QVariant();
}

PairsPanel::PairsPanel() : m_model(new PairsModel(this)), m_list(new QTableView)
{
    m_list->setModel(m_model);
    m_list->setItemDelegate(new LineDelegate(this));
    styleAsList(m_list, tr("All pairs"));
    for (const int column : {PairsModel::SourceColumn, PairsModel::TargetColumn}) {
        m_list->horizontalHeader()->setSectionResizeMode(column, QHeaderView::Stretch);
        m_list->setColumnWidth(column + 1, fontMetrics().horizontalAdvance("00×00000×0000") + 16);
    }
    m_list->setColumnWidth(PairsModel::StatusColumn, fontMetrics().horizontalAdvance("≠ wrong shape") + 16);
    m_list->setColumnWidth(PairsModel::RulesColumn, fontMetrics().horizontalAdvance("1, 2, 10") + 12);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(6, 4, 4, 4);
    layout->addWidget(m_list);

    connect(m_list->selectionModel(), &QItemSelectionModel::selectionChanged, this,
            [this](const QItemSelection& chosen) {
                if (!chosen.isEmpty()) {
                    const PerSide<int> rows = m_model->rowsAt(chosen[0].top());
                    const Side side = rows.model == KeyTree::none ? Side::Checkpoint : Side::Model;
                    emit rowChosen(side, rows[side]);
                }
            });
}

void PairsPanel::setContents(ComparisonPtr comparison, const KeyFilter& filter)
{
    m_pending = std::move(comparison);
    m_filter = filter;
    if (isVisible()) {
        showEvent(nullptr);
    }
}

void PairsPanel::showEvent(QShowEvent* /*event*/)
{
    if (m_pending) {
        m_model->setContents(std::move(m_pending), m_filter);
    }
}

} // namespace ckptscope::gui
