#include "app/gui/compare/trees/two_trees.h"

#include "app/gui/compare/trees/connector_strip.h"
#include "app/gui/document/document.h"

#include <QApplication>
#include <QBoxLayout>
#include <QScopedValueRollback>

namespace ckptscope::gui {
namespace {

/// Scrolls `follower` so that partners meet in the middle, or nearer to an edge towards that end of the list.
void followScrolling(const KeyTreeView& leader, KeyTreeView& follower)
{
    // A selected problem is about to be dragged, and the user is looking for where to.
    if (const int row = follower.currentRow();
        row != KeyTree::none && follower.keys().stateOf(row).statuses.onlyProblems() &&
        follower.viewport()->rect().intersects(follower.visualRect(follower.currentIndex()))) {
        return;
    }
    const QScrollBar& bar = *leader.verticalScrollBar();
    const int height = leader.viewport()->height();
    const int before = std::min(bar.value(), height / 2);
    const int after = std::min(bar.maximum() - bar.value(), height / 2);
    const int y = before + after == 0 ? 0 : (height - 1) * before / (before + after);
    const int row = KeyTreeModel::rowOf(leader.indexAt({leader.viewport()->width() / 2, y}));
    const int line = row == KeyTree::none ? -1 : follower.lineOf(leader.keys().stateOf(row).partner);
    if (line >= 0) {
        follower.scrollBy(follower.yOfLine(line) - leader.yOfLine(leader.lineOf(row)));
    }
}

} // namespace

TwoTrees::TwoTrees()
    : m_trees{new KeyTreeView(Side::Checkpoint), new KeyTreeView(Side::Model)}, m_strip(new ConnectorStrip(m_trees))
{
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(6, 0, 6, 6);
    layout->setSpacing(0);
    layout->addWidget(m_trees.checkpoint, 1);
    layout->addWidget(m_strip);
    layout->addWidget(m_trees.model, 1);
    for (const Side side : bothSides) {
        m_trees[side]->setAccessibleName(tr("Keys of the %1").arg(nameOf(side)));
        connectSelection(side);
        connectMirroring(side);
    }
}

void TwoTrees::connectSelection(Side side)
{
    KeyTreeView* view = m_trees[side];
    connect(view, &KeyTreeView::currentRowChanged, this, [this, side](int row) { select(side, row); });
    connect(view, &KeyTreeView::pickedRowsChanged, this, [this, view] {
        if (view->pickedRows().size() > 1) {
            m_trees[opposite(view->side())]->restorePick();
        }
        if (!m_following) {
            emit selectionChanged();
        }
    });
    connect(view, &QTreeView::clicked, this,
            [this, side](const QModelIndex& index) { select(side, KeyTreeModel::rowOf(index)); });
    connect(view, &QWidget::customContextMenuRequested, this, [this, view](QPoint at) {
        m_activeSide = view->side();
        showPartner(false);
        emit menuWanted(view->viewport()->mapToGlobal(at));
    });
    connect(view, &QTreeView::doubleClicked, this, [this, view](const QModelIndex& index) {
        if (view->model()->rowCount(index.siblingAtColumn(0)) == 0) {
            emit activated();
        }
    });
    connect(view, &KeyTreeView::dragMoved, this, [this, side](int row, QPoint position) {
        m_dragged = {side, row};
        emit dragMoved(position);
    });
    connect(view, &KeyTreeView::dragEnded, this, &KeyView::dragEnded);
    connect(qApp, &QApplication::focusChanged, view, [this, view](QWidget* /*old*/, QWidget* now) {
        if (now == view && m_activeSide != view->side()) {
            m_activeSide = view->side();
            showPartner(false);
        }
    });
}

void TwoTrees::connectMirroring(Side side)
{
    KeyTreeView* view = m_trees[side];
    connect(view, &QTreeView::expanded, this,
            [this, side](const QModelIndex& index) { mirrorExpansion(side, index, true); });
    connect(view, &QTreeView::collapsed, this,
            [this, side](const QModelIndex& index) { mirrorExpansion(side, index, false); });
    connect(view, &KeyTreeView::foldToggled, this, [this, side](int scope, bool isOpen) {
        if (const int partner = mutualPartner(side, scope); partner != KeyTree::none && !m_isPointing) {
            const QScopedValueRollback following(m_following, true);
            m_trees[opposite(side)]->setFoldOpen(partner, isOpen);
        }
        showPartner(false);
    });
    // Only the user's own scrolling triggers an action. Queued, since the value changes after it.
    connect(
        view->verticalScrollBar(), &QScrollBar::actionTriggered, this,
        [this, side] {
            if (m_scrollsTogether && !m_isPointing) {
                followScrolling(*m_trees[side], *m_trees[opposite(side)]);
            }
        },
        Qt::QueuedConnection);
}

void TwoTrees::showOnly(std::optional<Side> side)
{
    m_activeSide = side.value_or(m_activeSide);
    m_strip->setVisible(!side);
    for (const Side each : bothSides) {
        m_trees[each]->setVisible(side != opposite(each));
    }
}

void TwoTrees::setShown(const Shown& shown)
{
    const bool keepsLayout = shown.laysOutAs(m_shown);
    m_shown = shown;
    m_shown.filter = shown.filter.prepared(*shown.comparison, KeyFilter::Spared::All);
    {
        const QScopedValueRollback following(m_following, true);
        PerSide<RowLayout> layouts;
        onBothSides(
            [&](Side side) { layouts[side] = keepsLayout ? layoutOf(side) : m_trees[side]->layoutFor(m_shown); });
        for (const Side side : bothSides) {
            m_trees[side]->setContents(m_shown, std::move(layouts[side]));
            m_trees[side]->setPlaceholder(whyNoRows(*shown.comparison, side));
        }
    }
    m_strip->invalidate();
    showPartner(false);
}

void TwoTrees::setPreview(const PreviewPtr& preview)
{
    for (const Side side : bothSides) {
        m_trees[side]->setPreview(preview);
    }
}

QPoint TwoTrees::currentPosition() const
{
    return active().viewport()->mapToGlobal(active().visualRect(active().currentIndex()).center());
}

std::vector<Picked> TwoTrees::selection(Side side) const
{
    std::vector<Picked> picks;
    for (const int row : m_trees[side]->pickedRows()) {
        picks.push_back(m_trees[side]->keys().pick(row));
    }
    return picks;
}

void TwoTrees::goTo(Side side, int row)
{
    KeyTreeView* view = m_trees[side];
    m_activeSide = side;
    if (row == KeyTree::top) {
        view->selectionModel()->clear();
        return showPartner(false);
    }
    view->goTo(row);
    showPartner(true);

    // A key with no partner most likely has its counterpart in the partner of a scope above it.
    int scope = row;
    while (scope != KeyTree::top && view->keys().stateOf(scope).partner == KeyTree::none) {
        scope = m_shown.comparison->row(side, scope).parent;
    }
    if (scope != row && scope != KeyTree::top) {
        const QScopedValueRollback following(m_following, true);
        KeyTreeView* other = m_trees[opposite(side)];
        const int partner = view->keys().stateOf(scope).partner;
        other->expand(other->keys().indexOf(partner));
        other->level(partner, view->yOfLine(view->lineOf(scope)));
    }
}

void TwoTrees::focusSide(Side side)
{
    m_trees[m_trees[side]->isHidden() ? opposite(side) : side]->setFocus();
}

void TwoTrees::settleOn(PerSide<int> rows)
{
    const int row = rows[m_activeSide] == KeyTree::none || selectedCount(m_activeSide) > 1 ? active().currentRow()
                                                                                           : rows[m_activeSide];
    {
        const QScopedValueRollback following(m_following, true);
        m_trees[opposite(m_activeSide)]->clearSelection();
        active().selectionModel()->setCurrentIndex(active().keys().indexOf(row),
                                                   QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
    }
    showPartner(false);
}

std::optional<bool> TwoTrees::isUnfolded() const
{
    const RowLayout& layout = layoutOf(m_activeSide);
    const int row = layout.foldRowAbove(active().currentRow());
    return row == KeyTree::none ? std::nullopt : std::optional(layout.foldAt(row) == nullptr);
}

void TwoTrees::openAt(Side side, QPoint position)
{
    m_trees[side]->expand(m_trees[side]->keys().indexOf(rowAt(side, position)));
}

void TwoTrees::scrollTowards(Side side, QPoint position)
{
    m_trees[side]->scrollBy(overshoot(*m_trees[side]->viewport(), position));
}

void TwoTrees::setPointing(std::optional<PerSide<int>> rows, std::optional<QPoint> dragPosition)
{
    m_isPointing = rows.has_value();
    const bool hasEnds = rows && (dragPosition || std::min(rows->checkpoint, rows->model) != KeyTree::none);
    m_strip->setPending(hasEnds ? rows : std::nullopt, m_strip->mapFromGlobal(dragPosition.value_or(QPoint())).y());
    for (const Side side : bothSides) {
        m_trees[side]->setPointedRow(rows ? (*rows)[side] : KeyTree::none);
        m_trees[side]->viewport()->setCursor(dragPosition ? Qt::ClosedHandCursor : Qt::ArrowCursor);
    }
}

void TwoTrees::select(Side side, int row)
{
    if (!m_following && row != KeyTree::none) {
        m_activeSide = side;
        // Not on a press, which may start a drag to a row that the user has just scrolled to.
        showPartner(!m_isPointing && QApplication::mouseButtons() == Qt::NoButton);
    }
}

void TwoTrees::showPartner(bool bringLevel)
{
    const QScopedValueRollback following(m_following, true);
    KeyTreeView* active = m_trees[m_activeSide];
    KeyTreeView* other = m_trees[opposite(m_activeSide)];
    const int row = active->currentRow();
    const int partner = row == KeyTree::none ? KeyTree::none : active->keys().stateOf(row).partner;

    active->setPartnerRow(KeyTree::none);
    // Several rows on one side and one on the other are a split or a join in the making.
    const bool isGrouping = active->pickedRows().size() > 1 || other->pickedRows().size() > 1;
    if (active->pickedRows().empty() && !QApplication::keyboardModifiers().testFlag(Qt::ControlModifier)) {
        active->selectionModel()->select(active->currentIndex(),
                                         QItemSelectionModel::Select | QItemSelectionModel::Rows);
    }
    if (!isGrouping) {
        other->clearSelection();
    }
    other->setPartnerRow(isGrouping ? KeyTree::none : partner);
    if (bringLevel && !isGrouping && partner != KeyTree::none) {
        // Its cursor goes there too, so that Tab continues from the partner.
        other->selectionModel()->setCurrentIndex(other->keys().indexOf(partner), QItemSelectionModel::NoUpdate);
        other->level(partner, active->yOfLine(active->lineOf(row)));
    }
    m_strip->emphasise(m_activeSide, row);
    emit currentChanged();
}

int TwoTrees::mutualPartner(Side side, int row) const
{
    const KeyTreeModel& keys = m_trees[side]->keys();
    const KeyTreeModel& others = m_trees[opposite(side)]->keys();
    const int partner = others.layout().standIn(keys.stateOf(row).partner);
    return partner != KeyTree::none && keys.layout().standIn(others.stateOf(partner).partner) == row ? partner
                                                                                                     : KeyTree::none;
}

void TwoTrees::mirrorExpansion(Side side, const QModelIndex& index, bool open)
{
    if (m_following || m_isPointing) {
        return;
    }
    const QScopedValueRollback following(m_following, true);
    KeyTreeView* other = m_trees[opposite(side)];
    const int partner = mutualPartner(side, KeyTreeModel::rowOf(index));
    if (partner != KeyTree::none && (!open || other->reveal(partner))) {
        other->setExpanded(other->keys().indexOf(partner), open);
    }
}

} // namespace ckptscope::gui
