#include "app/gui/compare/compare_view.h"

#include "app/gui/common/text.h"
#include "app/gui/compare/connector_strip.h"
#include "app/gui/compare/filter_bar.h"
#include "app/gui/compare/gutter_fix.h"
#include "app/gui/compare/mapping_bar.h"
#include "app/gui/compare/navigation.h"
#include "app/gui/compare/pointer.h"
#include "app/gui/compare/row_commands.h"
#include "app/gui/compare/side_header.h"
#include "app/gui/panels/inspection_pane.h"
#include "app/gui/session/settings.h"

#include <QApplication>
#include <QGridLayout>
#include <QScopedValueRollback>
#include <QScrollBar>

namespace ckptscope::gui {
namespace {

int columnOf(Side side)
{
    return side == Side::Checkpoint ? 0 : 2;
}

QString placeholderOf(const Document& document, Side side)
{
    const Opened& opened = document.comparison()->sides[side];
    if (!opened.checkpoint && (!document.opening(side).isEmpty() || document.opened(side).checkpoint)) {
        return CompareView::tr("Reading the names and shapes…");
    }
    if (opened.checkpoint) {
        return opened.checkpoint->weights().empty() ? CompareView::tr("There are no tensors under this root.")
                                                    : CompareView::tr("No key here passes the filter.");
    }
    return side == Side::Checkpoint
               ? CompareView::tr("Open the checkpoint that has the weights (Ctrl+O), or drop it here.")
               : CompareView::tr("Open the model that they should load into (Ctrl+M), or drop it here.\n\n"
                                 "Any checkpoint of it will do. With no file of it, choose Open ▾ above to build it in "
                                 "Python or to paste its load error.");
}

} // namespace

CompareView::CompareView(Document& document, const PerSide<QMenu*>& openMenus)
    : m_document(document),
      m_views{new KeyTreeView(Side::Checkpoint), new KeyTreeView(Side::Model)},
      m_grid(new QGridLayout(this)),
      m_strip(new ConnectorStrip(m_views)),
      m_filters(new FilterBar),
      m_bar(new MappingBar),
      m_pane(new InspectionPane(document)),
      m_fix(new GutterFix(document, m_views, m_strip)),
      m_pointer(new Pointer(document, m_views, m_strip, m_bar, this)),
      m_commands(new RowCommands(document, m_views, m_pointer, m_fix, this))
{
    m_grid->setContentsMargins(0, 0, 0, 0);
    m_grid->setHorizontalSpacing(0);
    m_grid->setVerticalSpacing(8);
    for (const Side side : bothSides) {
        m_grid->addWidget(new SideHeader(document, side, openMenus[side]), 0, columnOf(side));
        m_grid->setColumnStretch(columnOf(side), 1);
    }
    m_grid->addWidget(m_filters, 1, 0, 1, 3);
    m_grid->addWidget(m_views.checkpoint, 2, 0);
    m_grid->addWidget(m_strip, 2, 1);
    m_grid->addWidget(m_views.model, 2, 2);
    m_grid->addWidget(m_pane, 2, 2);
    m_grid->addWidget(m_bar, 3, 0, 1, 3);
    m_grid->setRowStretch(2, 1);
    m_grid->setColumnMinimumWidth(1, 8);

    createViewActions();
    for (const Side side : bothSides) {
        connectView(side);
    }
    connect(m_commands, &RowCommands::inspectionWanted, this, &CompareView::inspectionWanted);
    connect(m_pane, &InspectionPane::rowChosen, this, &CompareView::goTo);
    connect(&document, &Document::sidesChanged, this, &CompareView::arrangeSides);
    connect(&document, &Document::comparisonChanged, this, &CompareView::refresh);
    connect(&document, &Document::previewChanged, this, [this] {
        refresh();
        if (m_document.shownComparison() != m_document.comparison()) {
            m_bar->showHint(tr("Preview: this %1. Nothing has changed yet.")
                                .arg(shown(describe(
                                    effectOf(*m_document.comparison()->plan, *m_document.shownComparison()->plan)))));
        }
    });
    connect(m_filters, &FilterBar::filterChanged, this, &CompareView::refresh);
    refresh();
}

void CompareView::connectView(Side side)
{
    KeyTreeView* view = m_views[side];
    view->setAccessibleName(tr("Keys of the %1").arg(nameOf(side)));
    connect(view, &KeyTreeView::currentRowChanged, this, [this, side](int row) { select(side, row); });
    connect(view, &KeyTreeView::pickedRowsChanged, this, [this, view] {
        if (view->pickedRows().size() > 1) {
            m_views[opposite(view->side())]->restorePick();
        }
    });
    connect(view, &QTreeView::clicked, this,
            [this, side](const QModelIndex& index) { select(side, KeyTreeModel::rowOf(index)); });
    connect(view, &QTreeView::expanded, this,
            [this, side](const QModelIndex& index) { mirrorExpansion(side, index, true); });
    connect(view, &QTreeView::collapsed, this,
            [this, side](const QModelIndex& index) { mirrorExpansion(side, index, false); });
    connect(view, &QWidget::customContextMenuRequested, this, [this, side](QPoint at) {
        m_activeSide = side;
        showPartner(false);
        m_commands->showMenu(at);
    });
    connect(view, &QTreeView::doubleClicked, this, [this, view](const QModelIndex& index) {
        if (!isInspecting() && view->model()->rowCount(index.siblingAtColumn(0)) == 0) {
            emit inspectionWanted();
        }
    });
    connect(view, &KeyTreeView::foldToggled, this, [this, side](int scope, bool isOpen) {
        if (const int partner = mutualPartner(side, scope); partner != KeyTree::none && !m_pointer->isPointing()) {
            const QScopedValueRollback following(m_following, true);
            m_views[opposite(side)]->setFoldOpen(partner, isOpen);
        }
        showPartner(false);
    });
    // Only the user's own scrolling triggers an action. Queued, since the value changes after it.
    connect(
        view->verticalScrollBar(), &QScrollBar::actionTriggered, this,
        [this, side] {
            if (m_scrollTogether->isChecked() && !m_pointer->isPointing()) {
                followScrolling(*m_views[side], *m_views[opposite(side)]);
            }
        },
        Qt::QueuedConnection);
    connect(qApp, &QApplication::focusChanged, view, [this, view](QWidget* /*old*/, QWidget* now) {
        if (now == view && m_activeSide != view->side()) {
            m_activeSide = view->side();
            showPartner(false);
        }
    });
}

void CompareView::createViewActions()
{
    const auto addStep = [this](const QString& text, const QString& keys, Stop stop, bool backwards) {
        return m_viewActions.emplace_back(addAction(text, keys, this, [this, stop, backwards] {
            if (const auto next =
                    nextStop(m_views, m_activeSide, m_views[m_activeSide]->currentRow(), stop, backwards)) {
                goTo(next->first, next->second);
                m_views[next->first]->setFocus();
            }
        }));
    };
    QAction* next = addStep(tr("&Next Problem"), tr("Alt+Down"), Stop::Problem, false);
    m_filters->addStepButtons(addStep(tr("&Previous Problem"), tr("Alt+Up"), Stop::Problem, true), next);
    addStep(tr("Next &Difference, Fixed or Not"), tr("Alt+Shift+Down"), Stop::Difference, false);
    addStep(tr("Previous Differen&ce"), tr("Alt+Shift+Up"), Stop::Difference, true);
    m_viewActions << nullptr << m_commands->viewActions();

    const auto addSetting = [this](const QString& text, const QString& name) {
        QAction* action = m_viewActions.emplace_back(new QAction(text, this));
        action->setCheckable(true);
        action->setChecked(settings().value(name, true).toBool());
        connect(action, &QAction::toggled, this, [name](bool isOn) { settings().setValue(name, isOn); });
        return action;
    };
    const QAction* fold = addSetting(tr("&Fold Repeated Layers"), "view/fold");
    m_scrollTogether = addSetting(tr("&Scroll Together"), "view/scrollTogether");
    for (const Side side : bothSides) {
        m_views[side]->setFoldsLayers(fold->isChecked());
        connect(fold, &QAction::toggled, m_views[side], &KeyTreeView::setFoldsLayers);
    }
}

void CompareView::arrangeSides()
{
    const PerSide<Opened>& sides = m_document.comparison()->sides;
    m_emptySide.reset();
    for (const Side side : bothSides) {
        if (!sides[side].tree && sides[opposite(side)].tree) {
            m_emptySide = side;
            m_activeSide = opposite(side);
            m_grid->addWidget(m_pane, 2, columnOf(side));
        }
        m_views[side]->setPlaceholder(placeholderOf(m_document, side));
    }
    m_pane->setVisible(isInspecting());
    m_strip->setVisible(!isInspecting());
    for (const Side side : bothSides) {
        m_views[side]->setVisible(m_emptySide != side);
    }
}

void CompareView::refresh()
{
    const ComparisonPtr& comparison = m_document.shownComparison();
    m_filters->setComparison(*comparison, comparison != m_document.comparison());
    {
        const QScopedValueRollback following(m_following, true);
        const KeyFilter filter = m_filters->filter();
        PerSide<RowLayout> layouts;
        onBothSides([&](Side side) { layouts[side] = m_views[side]->layoutFor(*comparison, filter); });
        for (const Side side : bothSides) {
            m_views[side]->setContents(comparison, filter, std::move(layouts[side]));
        }
    }
    arrangeSides();
    m_strip->invalidate();
    m_pointer->refresh();
    showPartner(false);
    if (comparison == m_document.comparison()) {
        emit contentsChanged(comparison, m_filters->filter());
    }
}

void CompareView::goTo(Side side, int row)
{
    if (row == KeyTree::top) {
        m_views[side]->selectionModel()->clear();
        showPartner(false);
        return;
    }
    if (!m_views[side]->keys().indexOf(row).isValid()) {
        m_filters->clear();
    }
    KeyTreeView* view = m_views[side];
    m_exactRow = row;
    view->goTo(row);
    m_activeSide = side;
    showPartner(true);

    // A key with no partner most likely has its counterpart in the partner of a scope above it.
    int scope = row;
    while (scope != KeyTree::top && view->keys().stateOf(scope).partner == KeyTree::none) {
        scope = m_document.comparison()->row(side, scope).parent;
    }
    if (scope != row && scope != KeyTree::top) {
        const QScopedValueRollback following(m_following, true);
        KeyTreeView* other = m_views[opposite(side)];
        const int partner = view->keys().stateOf(scope).partner;
        other->expand(other->keys().indexOf(partner));
        other->level(partner, view->yOfLine(view->lineOf(scope)));
    }
}

void CompareView::focusSearch()
{
    m_filters->focusSearch();
}

void CompareView::select(Side side, int row)
{
    if (!m_following && row != KeyTree::none) {
        if (std::exchange(m_activeSide, side) != side && m_views[side]->hasFocus()) {
            m_exactRow = KeyTree::none;
        }
        // Not on a press, which may start a drag to a row that the user has just scrolled to.
        showPartner(!m_pointer->isPointing() && QApplication::mouseButtons() == Qt::NoButton);
    }
}

void CompareView::showPartner(bool bringLevel)
{
    const QScopedValueRollback following(m_following, true);
    KeyTreeView* active = m_views[m_activeSide];
    KeyTreeView* other = m_views[opposite(m_activeSide)];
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
    m_commands->setSide(m_activeSide);
    m_fix->setRow(m_activeSide, m_pointer->isPointing() ? KeyTree::none : row);
    announcePick();
}

void CompareView::announcePick()
{
    // The trees may still show the comparison before this one.
    const KeyTreeModel& keys = m_views[m_activeSide]->keys();
    Picked pick{m_document.comparison(), m_activeSide, m_views[m_activeSide]->currentRow()};
    if (pick.row != KeyTree::none && keys.tree() == pick.comparison->sides[m_activeSide].tree.get()) {
        pick.alike = keys.layout().rowsBehind(pick.row);
        pick.foldedName = keys.layout().nameOf(pick.row);
        pick.row = std::ranges::count(pick.alike, m_exactRow) > 0 ? m_exactRow : pick.row;
    } else {
        pick.row = KeyTree::none;
    }
    if (isInspecting()) {
        m_pane->setPicked(pick);
    }
    emit picked(pick);
}

int CompareView::mutualPartner(Side side, int row) const
{
    const KeyTreeModel& keys = m_views[side]->keys();
    const KeyTreeModel& others = m_views[opposite(side)]->keys();
    const int partner = others.layout().standIn(keys.stateOf(row).partner);
    return partner != KeyTree::none && keys.layout().standIn(others.stateOf(partner).partner) == row ? partner
                                                                                                     : KeyTree::none;
}

void CompareView::mirrorExpansion(Side side, const QModelIndex& index, bool open)
{
    if (m_following || m_pointer->isPointing()) {
        return;
    }
    const QScopedValueRollback following(m_following, true);
    KeyTreeView* other = m_views[opposite(side)];
    const int partner = mutualPartner(side, KeyTreeModel::rowOf(index));
    if (partner != KeyTree::none && (!open || other->reveal(partner))) {
        other->setExpanded(other->keys().indexOf(partner), open);
    }
}

} // namespace ckptscope::gui
