#include "app/gui/compare/compare_view.h"

#include "app/gui/common/text.h"
#include "app/gui/compare/connector_strip.h"
#include "app/gui/compare/exclusion.h"
#include "app/gui/compare/filter_bar.h"
#include "app/gui/compare/mapping_bar.h"
#include "app/gui/compare/pointer.h"
#include "app/gui/compare/row_rules.h"
#include "app/gui/compare/side_header.h"

#include <QApplication>
#include <QClipboard>
#include <QGridLayout>
#include <QMenu>
#include <QScopedValueRollback>

namespace ckptscope::gui {
namespace {

QString placeholderOf(const Opened& opened, Side side)
{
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
      m_strip(new ConnectorStrip(m_views)),
      m_filters(new FilterBar)
{
    auto* bar = new MappingBar;
    auto* grid = new QGridLayout(this);
    grid->setContentsMargins(0, 0, 0, 0);
    grid->setHorizontalSpacing(0);
    grid->setVerticalSpacing(8);
    grid->addWidget(new SideHeader(document, Side::Checkpoint, openMenus.checkpoint), 0, 0);
    grid->addWidget(new SideHeader(document, Side::Model, openMenus.model), 0, 2);
    grid->addWidget(m_filters, 1, 0, 1, 3);
    grid->addWidget(m_views.checkpoint, 2, 0);
    grid->addWidget(m_strip, 2, 1);
    grid->addWidget(m_views.model, 2, 2);
    grid->addWidget(bar, 3, 0, 1, 3);
    grid->setRowStretch(2, 1);
    grid->setColumnStretch(0, 1);
    grid->setColumnStretch(2, 1);

    m_pointer = new Pointer(document, m_views, m_strip, bar, this);
    createActions();
    for (const Side side : bothSides) {
        connectView(side);
    }
    connect(&document, &Document::comparisonChanged, this, &CompareView::refresh);
    connect(&document, &Document::previewChanged, this, [this, bar] {
        refresh();
        if (m_document.shownComparison() != m_document.comparison()) {
            bar->showHint(tr("Preview: this %1. Nothing has changed yet.")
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
    view->addActions(rowActions());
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
    connect(view, &QWidget::customContextMenuRequested, this, [this, side](QPoint at) { showContextMenu(side, at); });
    connect(qApp, &QApplication::focusChanged, view, [this, view](QWidget* /*old*/, QWidget* now) {
        if (now == view && m_activeSide != view->side()) {
            m_activeSide = view->side();
            showPartner(false);
        }
    });
}

void CompareView::createActions()
{
    const auto add = [this](const QString& text, const QKeySequence& shortcut, const std::function<void(int)>& act) {
        auto* action = new QAction(text, this);
        action->setShortcut(shortcut);
        action->setShortcutContext(Qt::WidgetShortcut);
        connect(action, &QAction::triggered, this, [this, act] { act(m_views[m_activeSide]->currentRow()); });
        return action;
    };
    m_mark = add(tr("&Mark for Mapping"), Qt::Key_Space, [this](int row) { m_pointer->mark(m_activeSide, row); });
    m_exclude = add(tr("E&xclude"), QKeySequence::Delete, [this](int row) {
        // A filter may hide most of a scope, so first the menu says how many keys it has.
        if (const KeyTreeView* view = m_views[m_activeSide];
            m_filters->filter().isActive() && !m_document.comparison()->row(m_activeSide, row).isKey()) {
            showContextMenu(m_activeSide, view->visualRect(view->currentIndex()).center());
        } else {
            excludeRow(m_document, m_activeSide, row, false);
        }
    });
    m_rename = add(tr("&Rename…"), Qt::Key_F2, [this](int row) { renameRow(m_document, row, this); });
    m_copyKey = add(tr("&Copy Key"), QKeySequence::Copy, [this](int row) {
        QApplication::clipboard()->setText(
            QString::fromStdString(m_document.comparison()->row(m_activeSide, row).path));
    });
}

void CompareView::refresh()
{
    const ComparisonPtr& comparison = m_document.shownComparison();
    m_filters->setComparison(*comparison, comparison != m_document.comparison());
    {
        const QScopedValueRollback following(m_following, true);
        for (const Side side : bothSides) {
            m_views[side]->setContents(comparison, m_filters->filter());
            m_views[side]->setPlaceholder(placeholderOf(comparison->sides[side], side));
        }
    }
    m_strip->invalidate();
    m_pointer->refresh();
    showPartner(false);
}

void CompareView::goTo(Side side, int row)
{
    if (!m_views[side]->keys().indexOf(row).isValid()) {
        m_filters->clear();
    }
    KeyTreeView* view = m_views[side];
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
        m_activeSide = side;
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

    m_mark->setEnabled(row != KeyTree::none && m_document.comparison()->hasBothSides());
    m_exclude->setEnabled(row != KeyTree::none &&
                          (m_activeSide == Side::Checkpoint || !m_document.comparison()->showsResult()));
    m_rename->setEnabled(row != KeyTree::none && m_activeSide == Side::Checkpoint);
    m_copyKey->setEnabled(row != KeyTree::none);
    emit selected(m_activeSide, row);
}

void CompareView::mirrorExpansion(Side side, const QModelIndex& index, bool open)
{
    if (m_following || m_pointer->isPointing()) {
        return;
    }
    const QScopedValueRollback following(m_following, true);
    KeyTreeView* other = m_views[opposite(side)];
    const int row = KeyTreeModel::rowOf(index);
    const int partner = m_views[side]->keys().stateOf(row).partner;
    // Only a mutual partner: a wider scope that merely holds this one's keys has others to show.
    if (partner != KeyTree::none && other->keys().stateOf(partner).partner == row &&
        (!open || other->reveal(partner))) {
        other->setExpanded(other->keys().indexOf(partner), open);
    }
}

void CompareView::showContextMenu(Side side, QPoint position)
{
    KeyTreeView* view = m_views[side];
    const int row = view->currentRow();
    if (row == KeyTree::none) {
        return;
    }
    m_activeSide = side;
    auto* menu = new QMenu(view);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    showPartner(false);
    if (m_exclude->isEnabled()) {
        addExclusionActions(*menu, m_document, side, row);
        menu->addSeparator();
    }
    addTransformActions(*menu, m_document, side, row);
    if (const QString verb = m_pointer->groupVerb(); !verb.isEmpty()) {
        menu->addAction(tr("%1 the Selected Rows…").arg(verb), m_pointer, &Pointer::confirm);
    }
    if (m_rename->isEnabled()) {
        menu->addAction(m_rename);
    }
    if (m_pointer->isMarked(opposite(side))) {
        menu->addAction(tr("Map the Marked Row Here"), m_mark, &QAction::trigger);
    } else {
        menu->addAction(m_mark);
    }
    menu->addAction(m_copyKey);
    menu->popup(view->viewport()->mapToGlobal(position));
}

} // namespace ckptscope::gui
