#include "app/gui/compare/aligned/aligned_view.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QScrollBar>

namespace ckptscope::gui {

AlignedView::AlignedView() : m_table(new AlignedTable)
{
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addWidget(m_table);
    connect(m_table, &AlignedTable::cursorMoved, this, &KeyView::currentChanged);
    connect(m_table, &AlignedTable::dragMoved, this, &KeyView::dragMoved);
    connect(m_table, &AlignedTable::dragEnded, this, &KeyView::dragEnded);
    connect(m_table, &AlignedTable::keyActivated, this, &KeyView::activated);
    connect(m_table, &QWidget::customContextMenuRequested, this,
            [this](QPoint at) { emit menuWanted(m_table->viewport()->mapToGlobal(at)); });
}

void AlignedView::setShown(const Shown& shown)
{
    constexpr size_t mostRowsAtOnce = 20'000;
    const auto hasSameTree = [&](Side side) {
        return shown.comparison->sides[side].tree == m_shown.comparison->sides[side].tree;
    };
    if (shown.comparison->rows.checkpoint.size() <= mostRowsAtOnce || shown.laysOutAs(m_shown) ||
        !std::ranges::all_of(bothSides, hasSameTree)) {
        return take(shown);
    }
    if (const Shown before = std::exchange(m_awaited, shown); !m_layoutJob.isRunning() || !shown.laysOutAs(before)) {
        m_layoutJob.start(
            [layOut = m_table->alignment().layingOut(shown)] { return std::make_shared<PerSide<RowLayout>>(layOut()); },
            [this](const auto& layouts) { take(std::exchange(m_awaited, {}), std::move(*layouts)); },
            [this](const std::exception& /*error*/) { take(std::exchange(m_awaited, {})); });
    }
}

void AlignedView::take(const Shown& shown, std::optional<PerSide<RowLayout>> layouts)
{
    m_layoutJob.cancel();
    m_shown = shown;
    m_table->change([&](Alignment& alignment) { alignment.setShown(m_shown, std::move(layouts)); });
    emit currentChanged();
}

void AlignedView::catchUp()
{
    if (m_layoutJob.isRunning()) {
        take(std::exchange(m_awaited, {}));
    }
}

void AlignedView::setChanges(Changes changes)
{
    if (changes) {
        catchUp();
    }
    m_table->lines().setChanges(std::move(changes));
    m_table->viewport()->update();
    m_table->horizontalHeader()->viewport()->update();
}

Picked AlignedView::pickOf(int line, Side side) const
{
    return line < 0 ? Picked{m_shown.comparison, side} : m_table->alignment().pick(m_table->lines().line(line), side);
}

QPoint AlignedView::currentPosition() const
{
    return m_table->viewport()->mapToGlobal(m_table->visualRect(m_table->currentIndex()).center());
}

std::vector<Picked> AlignedView::selection(Side side) const
{
    std::vector<Picked> picks;
    for (const int line : m_table->selectedLines(side)) {
        picks.push_back(pickOf(line, side));
    }
    return picks;
}

void AlignedView::goTo(Side side, int row)
{
    catchUp();
    const auto line = row == KeyTree::top ? std::nullopt : m_table->alignment().lineFor(side, row);
    if (line) {
        m_table->change([&line](Alignment& alignment) { alignment.reveal(*line); });
    }
    m_table->select(line ? m_table->alignment().indexOf(*line) : -1, side);
    const bool isInView = m_table->viewport()->rect().contains(m_table->visualRect(m_table->currentIndex()).center());
    m_table->scrollTo(m_table->currentIndex(),
                      isInView ? QAbstractItemView::EnsureVisible : QAbstractItemView::PositionAtCenter);
}

void AlignedView::focusSide(Side side)
{
    m_table->setFocus();
    if (m_table->currentLine() >= 0) {
        m_table->moveCursorTo(m_table->currentLine(), side);
    }
}

/// On the model's row if there is one, since that stays where it is whatever comes to feed it.
void AlignedView::settleOn(PerSide<int> rows)
{
    const auto line = m_table->alignment().lineFor(Side::Model, rows.model);
    line ? m_table->select(m_table->alignment().indexOf(*line), Side::Model)
         : m_table->select(m_table->currentLine(), m_table->currentSide());
}

std::optional<bool> AlignedView::isUnfolded() const
{
    if (m_table->currentLine() < 0) {
        return std::nullopt;
    }
    const AlignedLine& line = m_table->lines().line(m_table->currentLine());
    const int row = layoutOf(line.side()).foldRowAbove(line.owner);
    return row == KeyTree::none ? std::nullopt : std::optional(layoutOf(line.side()).foldAt(row) == nullptr);
}

void AlignedView::toggleFold()
{
    m_table->change(
        [line = m_table->lines().line(m_table->currentLine())](Alignment& alignment) { alignment.toggleFold(line); });
    emit currentChanged();
}

int AlignedView::rowAt(Side side, QPoint position) const
{
    const int line = m_table->lineAt(side, position);
    return line < 0 ? KeyTree::none : m_table->lines().line(line).rows[side];
}

void AlignedView::scrollTowards(Side /*side*/, QPoint position)
{
    QScrollBar* bar = m_table->verticalScrollBar();
    bar->setValue(bar->value() + overshoot(*m_table->viewport(), position));
}

void AlignedView::setPointing(std::optional<PerSide<int>> rows, std::optional<QPoint> dragPosition)
{
    m_table->setPointing(rows);
    m_table->viewport()->setCursor(dragPosition ? Qt::ClosedHandCursor : Qt::ArrowCursor);
}

} // namespace ckptscope::gui
