#include "app/gui/compare/aligned/aligned_model.h"

#include "app/gui/common/text.h"
#include "app/gui/compare/aligned/how.h"
#include "core/remap/report.h"

namespace ckptscope::gui {

void AlignedModel::change(const std::function<void(Alignment&)>& act)
{
    beginResetModel();
    const ComparisonPtr before = m_alignment.shown().comparison;
    act(m_alignment);
    setChanges(before == m_alignment.shown().comparison ? m_changes : nullptr);
    endResetModel();
}

void AlignedModel::setChanges(Changes changes)
{
    m_changes = std::move(changes);
    m_bars =
        m_changes ? ChangeBars(m_alignment.comparison(), m_alignment.layout(Side::Model), *m_changes) : ChangeBars();
}

const ChangeBars* AlignedModel::barsFor(const AlignedLine& line) const
{
    return line.kind == AlignedLine::Kind::Model && !m_alignment.isOpen(line) && !m_bars.textOf(line.owner).isEmpty()
               ? &m_bars
               : nullptr;
}

QString AlignedModel::nameOf(const AlignedLine& line, Side side) const
{
    const Comparison& comparison = m_alignment.comparison();
    if (line.kind == AlignedLine::Kind::Heading) {
        const bool hasModel = comparison.sides.model.tree != nullptr;
        return side == Side::Model         ? (hasModel ? QString() : tr("Open a model (Ctrl+M), or drop it here"))
               : comparison.hasBothSides() ? tr("Not used by the model")
               : hasModel                  ? tr("Dropped")
                                           : tr("The checkpoint’s keys");
    }
    if (line.kind == AlignedLine::Kind::More) {
        return side == Side::Model ? QString() : tr("and %1 more").arg(line.parts - line.part);
    }
    if (line.owner == KeyTree::top && line.rows[side] <= KeyTree::top) {
        return side == Side::Model ? (comparison.showsResult() ? tr("(result of the rules)") : tr("(whole model)"))
               : comparison.plan   ? tr("(whole checkpoint)")
                                   : tr("Open a checkpoint (Ctrl+O), or drop it here");
    }
    QString label = shown(m_alignment.label(line, side));
    if (side == Side::Model || line.parts < 2) {
        return label;
    }
    // Only the parts of a join have an order. A factor or a scale goes with its weight.
    const Plan& plan = *comparison.plan;
    const KeyTree::Row& fed = comparison.row(Side::Model, line.owner);
    const bool isJoin =
        line.isProposed || !fed.isKey() || std::ranges::any_of(plan.targets[fed.weight].rules, [&plan](size_t rule) {
            return std::holds_alternative<JoinRule>(plan.rules[rule].action);
        });
    return (isJoin ? QString("%1. ").arg(line.part + 1) : line.part > 0 ? "& " : "") + label;
}

QString AlignedModel::shapeOf(const AlignedLine& line, Side side) const
{
    const int row = line.rows[side];
    if (row == KeyTree::none || !m_alignment.comparison().row(side, row).isKey()) {
        return {};
    }
    const Recipe& tensor = *m_alignment.comparison().weight(side, row).tensor;
    return tensor.hasShape() ? shown(shapeText(tensor.shape())) : "?";
}

QString AlignedModel::foldText(const AlignedLine& line) const
{
    const RowLayout& layout = m_alignment.layout(line.side());
    if (line.part > 0 || line.owner == KeyTree::top || layout.scopeToToggle(line.owner) == KeyTree::none) {
        return {};
    }
    const RowLayout::Fold* fold = layout.foldAt(line.owner);
    return fold ? QString("×%1").arg(fold->members.size()) : tr("fold");
}

QString AlignedModel::howText(const AlignedLine& line) const
{
    const RowStatus how = howOf(m_alignment, line);
    return barsFor(line) ? m_bars.textOf(line.owner) : (how.symbol + " " + how.words).trimmed();
}

QString AlignedModel::tipOf(const AlignedLine& line, int column) const
{
    if (column == HowColumn) {
        return howText(line);
    }
    const Side side = column == SourceColumn ? Side::Checkpoint : Side::Model;
    const Picked picked = m_alignment.pick(line, side);
    QStringList lines{shown(picked.foldedName)};
    if (picked.isKey()) {
        const Recipe& tensor = *picked.comparison->weight(side, picked.row).tensor;
        lines << shown(typeText(tensor)) << (tensor.presence() >= Presence::NotSaved ? shown(tensor.reason()) : "");
    }
    lines.removeAll("");
    return lines.join('\n');
}

int AlignedModel::rowCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : static_cast<int>(m_alignment.lines().size());
}

int AlignedModel::columnCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : ColumnCount;
}

QVariant AlignedModel::data(const QModelIndex& index, int role) const
{
    if (index.isValid() && role == Qt::DisplayRole) {
        const AlignedLine& own = line(index.row());
        return index.column() == HowColumn
                   ? howText(own)
                   : nameOf(own, index.column() == SourceColumn ? Side::Checkpoint : Side::Model);
    }
    return index.isValid() && role == Qt::ToolTipRole ? plainToolTip(tipOf(line(index.row()), index.column()))
                                                      : QVariant();
}

QVariant AlignedModel::headerData(int section, Qt::Orientation orientation, int role) const
{
    const QStringList titles{tr("Checkpoint"), m_changes ? tr("Relative change") : tr("How"), tr("Model")};
    return role == Qt::DisplayRole && orientation == Qt::Horizontal ? titles.value(section) : QVariant();
}

} // namespace ckptscope::gui
