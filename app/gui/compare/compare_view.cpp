#include "app/gui/compare/compare_view.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/compare/aligned/aligned_view.h"
#include "app/gui/compare/filter_bar.h"
#include "app/gui/compare/pointing/mapping_bar.h"
#include "app/gui/compare/pointing/pointer.h"
#include "app/gui/compare/pointing/row_commands.h"
#include "app/gui/compare/trees/two_trees.h"
#include "app/gui/session/settings.h"

#include <QActionGroup>
#include <QApplication>
#include <QBoxLayout>
#include <QStackedWidget>
#include <QTimer>

namespace ckptscope::gui {

CompareView::CompareView(Document& document)
    : m_document(document),
      m_aligned(new AlignedView),
      m_trees(new TwoTrees),
      m_stack(new QStackedWidget),
      m_view(m_aligned),
      m_filters(new FilterBar),
      m_bar(new MappingBar),
      m_pointer(new Pointer(document, {m_aligned, m_trees}, m_bar, this)),
      m_commands(new RowCommands(document, {m_aligned, m_trees}, m_pointer, this))
{
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(1, 1, 1, 1);
    layout->setSpacing(0);
    layout->addWidget(m_filters);
    layout->addWidget(m_stack, 1);
    layout->addWidget(m_bar);
    createStepActions();
    createViewChoices();

    for (KeyView* view : std::initializer_list<KeyView*>{m_aligned, m_trees}) {
        m_stack->addWidget(view);
        connect(view, &KeyView::currentChanged, this, &CompareView::announcePick);
        connect(view, &KeyView::menuWanted, m_commands, &RowCommands::showMenu);
        connect(view, &KeyView::activated, this, [this] {
            if (m_mode != Mode::Inspect) { // which shows the tensor already
                emit inspectionWanted();
            }
        });
    }
    connect(m_commands, &RowCommands::inspectionWanted, this, &CompareView::inspectionWanted);
    connect(&document, &Document::comparisonChanged, this, [this] {
        m_changes.reset();
        arrange();
    });
    connect(&document, &Document::adviceChanged, this, &CompareView::refresh);
    connect(&document, &Document::previewChanged, this, &CompareView::showPreview);
    connect(m_filters, &FilterBar::filterChanged, this, &CompareView::refresh);
    arrange();
}

void CompareView::createStepActions()
{
    const auto addStep = [this](const QString& text, const QString& keys, Stop stop, bool backwards) {
        return m_viewActions.emplace_back(addAction(text, keys, this, [this, stop, backwards] {
            if (const auto next = m_view->nextStop(stop, backwards)) {
                goTo(next->first, next->second);
                m_view->focusSide(next->first);
            }
        }));
    };
    QAction* next = addStep(tr("&Next Problem"), tr("Alt+Down"), Stop::Problem, false);
    m_filters->addStepButtons(addStep(tr("&Previous Problem"), tr("Alt+Up"), Stop::Problem, true), next);
    addStep(tr("Next &Difference, Fixed or Not"), tr("Alt+Shift+Down"), Stop::Difference, false);
    addStep(tr("Previous Differen&ce"), tr("Alt+Shift+Up"), Stop::Difference, true);
    m_viewActions << nullptr << m_commands->viewActions();
}

QAction* CompareView::addSetting(const QString& text, const QString& name)
{
    QAction* action = m_viewActions.emplace_back(new QAction(text, this));
    action->setCheckable(true);
    action->setChecked(settings().value(name, true).toBool());
    connect(action, &QAction::toggled, this, [name](bool isOn) { settings().setValue(name, isOn); });
    return action;
}

void CompareView::createViewChoices()
{
    m_fold = addSetting(tr("&Fold Repeated Layers"), "view/fold");
    connect(m_fold, &QAction::toggled, this, &CompareView::refresh);
    const QAction* together = addSetting(tr("&Scroll Together"), "view/scrollTogether");
    m_trees->setScrollsTogether(together->isChecked());
    connect(together, &QAction::toggled, m_trees, &TwoTrees::setScrollsTogether);

    const auto addChoice = [this](QActionGroup* group, const QString& text) {
        QAction* action = group->addAction(text);
        action->setCheckable(true);
        action->setChecked(group->actions().size() == 1);
        connect(action, &QAction::triggered, this, &CompareView::arrange);
        return action;
    };
    auto* views = new QActionGroup(this);
    addChoice(views, tr("&Aligned"))->setShortcut(tr("Ctrl+2"));
    m_showTrees = addChoice(views, tr("T&rees"));
    m_showTrees->setShortcut(tr("Ctrl+T"));
    m_showTrees->setToolTip(tr("Each side’s own tree, for dragging scopes (Ctrl+T)"));
    connect(views, &QActionGroup::triggered, this, &CompareView::mapWanted);
    m_viewActions << nullptr << views->actions();
    m_filters->addToEnd(m_viewChoice = segmentedButtons(views->actions()));

    auto* sides = new QActionGroup(this);
    m_inspectSide = {addChoice(sides, tr("Checkpoint")), addChoice(sides, tr("Model"))};
    m_filters->addToEnd(m_sideChoice = segmentedButtons(sides->actions()));
}

void CompareView::setMode(Mode mode)
{
    if (std::exchange(m_mode, mode) != mode) {
        arrange();
    }
}

Side CompareView::inspectedSide() const
{
    const Side chosen = m_inspectSide.model->isChecked() ? Side::Model : Side::Checkpoint;
    return m_document.comparison()->sides[chosen].tree ? chosen : opposite(chosen);
}

void CompareView::setChanges(Changes changes)
{
    m_changes = std::move(changes);
    m_aligned->setChanges(m_mode == Mode::Values && m_view == m_aligned ? m_changes : nullptr);
}

void CompareView::arrange()
{
    const bool isInspecting = m_mode == Mode::Inspect;
    const PerSide<Opened>& sides = m_document.comparison()->sides;
    m_viewChoice->setVisible(m_mode == Mode::Map);
    m_sideChoice->setVisible(isInspecting && sides.checkpoint.tree && sides.model.tree);
    m_filters->setShowsCounts(!isInspecting);
    m_trees->showOnly(isInspecting ? std::optional(inspectedSide()) : std::nullopt);

    KeyView* wanted =
        isInspecting || (m_mode == Mode::Map && m_showTrees->isChecked()) ? static_cast<KeyView*>(m_trees) : m_aligned;
    KeyView* before = std::exchange(m_view, wanted);
    const Picked here = before == wanted ? Picked() : before->current();
    const bool hadFocus = before->isAncestorOf(window()->focusWidget());
    m_stack->setCurrentWidget(wanted);
    m_pointer->setView(wanted);
    refresh();
    if (here.isRow() && here.comparison->sides[here.side].tree == sides[here.side].tree) {
        goTo(here.side, here.row);
    }
    if (before != wanted && hadFocus) {
        focusKeys();
    }
}

void CompareView::refresh()
{
    const ComparisonPtr& comparison = m_document.comparison();
    const AdvicePtr& advice = m_document.advice();
    // Marks of earlier rules stay until the new ones come, so that rows do not jump twice for one edit.
    if (!advice->marks->fits(*comparison)) {
        m_marks = m_marks->trees.checkpoint ? std::make_shared<Marks>() : m_marks;
    } else if (advice->marks != m_marks && *advice->marks != *m_marks) {
        m_marks = advice->marks;
    }
    m_filters->setCounts(*comparison, *m_marks);
    Shown shown{comparison, m_filters->filter(), m_document.isCurrent(advice), m_fold->isChecked()};
    shown.filter.marks = m_marks;
    m_view->setPreview(m_document.preview());
    m_view->setShown(shown);
    setChanges(m_changes);
    m_pointer->refresh();
}

void CompareView::showPreview()
{
    m_view->setPreview(m_document.preview());
}

void CompareView::goTo(Side side, int row)
{
    if (m_mode == Mode::Inspect && side != inspectedSide() && row != KeyTree::top) {
        const int partner = m_document.comparison()->rows[side][row].partner;
        if (partner != KeyTree::none) {
            return goTo(opposite(side), partner);
        }
        m_inspectSide[side]->trigger();
    }
    if (row != KeyTree::top && !m_view->shows(side, row)) {
        m_filters->clear();
    }
    m_exact = {side, row};
    m_view->goTo(side, row);
}

void CompareView::keepCurrentInView()
{
    QTimer::singleShot(0, this, [this] { m_view->scrollToCurrent(); });
}

void CompareView::focusKeys()
{
    m_view->focusSide(m_view->current().side);
}

void CompareView::focusSearch()
{
    m_filters->focusSearch();
}

void CompareView::say(const QString& text)
{
    if (!m_pointer->isPointing()) {
        m_bar->showHint(text);
    }
}

void CompareView::announcePick()
{
    Picked pick = m_view->current();
    if (pick.comparison != m_document.comparison()) { // the view is about to catch up
        return;
    }
    m_commands->setRow(m_view, pick);
    if (pick.side == m_exact.first && std::ranges::count(pick.alike, m_exact.second) > 0) {
        pick.row = m_exact.second;
    }
    if (!m_pointer->isPointing()) {
        emit picked(pick, QApplication::mouseButtons() != Qt::NoButton && m_view->underMouse());
    }
}

} // namespace ckptscope::gui
