#include "app/gui/compare/aligned/change_bars.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"

#include <QPainter>

#include <cmath>

namespace ckptscope::gui {
namespace {

bool isAlarming(const TensorChange& each)
{
    const Change& change = each.change;
    return !each.failure.empty() || change.nansA + change.nansB + change.infinitiesA + change.infinitiesB > 0;
}

} // namespace

ChangeBars::ChangeBars(const Comparison& comparison, const RowLayout& layout, const std::vector<TensorChange>& changes)
{
    for (const TensorChange& each : changes) {
        const Change& change = each.change;
        const bool counts = isCounter(comparison.plan->targets[each.target]);
        const int kind = isAlarming(each) ? 3 : change.isIdentical() ? 0 : counts ? 1 : 2;
        const Entry entry{&each, counts, {kind, kind == 2 ? change.relative() : 0}};
        m_longest = std::isfinite(entry.rank.second) ? std::max(m_longest, entry.rank.second) : m_longest;
        for (int row = layout.standIn(comparison.sides.model.tree->rowOfWeight(each.target));
             row != KeyTree::none && m_rows[row].rank < entry.rank; row = layout.parent(row)) {
            m_rows[row] = entry;
        }
    }
}

QString ChangeBars::textOf(int row) const
{
    const auto found = m_rows.find(row);
    if (found == m_rows.end()) {
        return {};
    }
    const auto& [target, change, failure] = *found->second.most;
    if (isAlarming(*found->second.most)) {
        return failure.empty() ? "✗ " + shown(change.nonFiniteText("checkpoint", "model"))
                               : QObject::tr("? unreadable");
    }
    return change.isIdentical()      ? QObject::tr("= identical")
           : found->second.isCounter ? QObject::tr("≠ a counter")
                                     : shown(change.symbol()) + " " + shown(change.text(change.relative()));
}

void ChangeBars::paint(QPainter& painter, const QRect& cell, int row) const
{
    const Entry& entry = m_rows.at(row);
    if (const double relative = entry.rank.second; relative > 0) {
        QRectF bar = cell.adjusted(painter.fontMetrics().horizontalAdvance("≠ 0.0000e-00"), 5, 0, -5);
        bar.setWidth(std::max(bar.width() * (relative < m_longest ? relative / m_longest : 1), 2.0));
        painter.fillRect(bar, theme().tint(theme().shape, 0.75));
    }
    painter.setPen(isAlarming(*entry.most) ? theme().bad : entry.rank.second > 0 ? theme().text : theme().muted);
    painter.drawText(cell, Qt::AlignVCenter,
                     painter.fontMetrics().elidedText(textOf(row), Qt::ElideRight, cell.width()));
}

} // namespace ckptscope::gui
