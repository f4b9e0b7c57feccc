#include "app/gui/workspace.h"

#include "app/gui/compare/pointing/row_commands.h"
#include "app/gui/findings/todo_panel.h"
#include "app/gui/panels/details_panel.h"
#include "app/gui/panels/files_panel.h"
#include "app/gui/panels/inspection_pane.h"
#include "app/gui/panels/metadata_diff.h"
#include "app/gui/panels/metadata_panel.h"
#include "app/gui/panels/rules_panel.h"
#include "app/gui/session/settings.h"
#include "app/gui/values/damage_check.h"
#include "app/gui/values/tensor_inspector.h"
#include "app/gui/values/values_panel.h"
#include "core/model/model.h"

#include <QAbstractItemView>
#include <QBoxLayout>
#include <QDialog>
#include <QPushButton>
#include <QStackedWidget>
#include <QTabBar>
#include <QTabWidget>

namespace ckptscope::gui {
namespace {

struct ModeLayout {
    Mode mode;
    const char* name;
    const char* keys;
    const char* setting;
    /// The share of the width that its panels have at first.
    int percent;
};

/// Map's setting has the name that the released window gave to the same divider.
constexpr std::array<ModeLayout, 3> modeLayouts{{{Mode::Map, "&Map", "Ctrl+8", "layout/splitter3", 27},
                                                 {Mode::Values, "&Values", "Ctrl+3", "layout/values", 38},
                                                 {Mode::Inspect, "&Inspect", "Ctrl+9", "layout/inspect", 55}}};

void shareWidth(QSplitter& splitter, Mode mode)
{
    // Sizes above any real one count only by their ratio.
    const int percent = modeLayouts.at(static_cast<size_t>(mode)).percent;
    splitter.setSizes({(100 - percent) * 100, percent * 100});
}

QTabWidget* tabsOf(std::initializer_list<std::pair<QString, QWidget*>> panels)
{
    auto* tabs = new QTabWidget;
    tabs->tabBar()->setAccessibleName(Workspace::tr("Panels"));
    for (const auto& [title, panel] : panels) {
        tabs->addTab(panel, title);
    }
    return tabs;
}

QString withCount(const QString& title, int64_t count)
{
    return count > 0 ? QString("%1  %2").arg(title).arg(count) : title;
}

} // namespace

Workspace::Workspace(Document& document, QMenu* copyMenu)
    : m_document(document),
      m_compare(new CompareView(document)),
      m_details(new DetailsPanel(document)),
      m_damage(new DamageCheck(document)),
      m_todo(new TodoPanel(document, m_damage)),
      m_rules(new RulesPanel(document, copyMenu)),
      m_values(new ValuesPanel(document)),
      m_pane(new InspectionPane(document)),
      m_metadata(new MetadataPanel(document)),
      m_files(new FilesPanel(document)),
      m_centre(new QSplitter(Qt::Vertical)),
      m_pages(new QStackedWidget),
      m_modes(new QActionGroup(this))
{
    m_centre->setObjectName("card");
    m_centre->setHandleWidth(1);
    m_centre->setChildrenCollapsible(false);
    m_centre->addWidget(m_compare);
    m_centre->addWidget(m_details);
    m_centre->setStretchFactor(0, 1);
    m_details->hide();
    createPages();
    createModes();
    setHandleWidth(8);
    addWidget(m_centre);
    addWidget(m_pages);
    setCollapsible(0, false);

    resetLayout();
    const QSettings saved = settings();
    m_centre->restoreState(saved.value("layout/drawer").toByteArray());
    for (const ModeLayout& each : modeLayouts) {
        m_widths[each.mode] = saved.value(each.setting).toByteArray();
    }
    restoreState(m_widths[m_mode]);
    connect(this, &QSplitter::splitterMoved, this, [this] { m_widths[m_mode] = saveState(); });
    connectPanels();
}

void Workspace::createModes()
{
    for (const auto& [mode, name, keys, setting, percent] : modeLayouts) {
        QAction* action = m_modes->addAction(tr(name));
        action->setCheckable(true);
        action->setChecked(mode == m_mode);
        action->setShortcut(tr(keys));
        connect(action, &QAction::triggered, this, [this, chosen = mode] { setMode(chosen); });
    }
}

void Workspace::createPages()
{
    QTabWidget* map = tabsOf({{tr("To do"), m_todo}, {tr("Rules"), m_rules}});
    connect(m_todo, &TodoPanel::countChanged, map,
            [map](int64_t count) { map->setTabText(0, withCount(tr("To do"), count)); });
    connect(&m_document, &Document::rulesChanged, map,
            [this, map] { map->setTabText(1, withCount(tr("Rules"), std::ssize(m_document.rules()))); });

    auto* inspection = new QSplitter(Qt::Vertical);
    inspection->setHandleWidth(4);
    inspection->addWidget(m_pane);
    inspection->addWidget(tabsOf({{tr("Metadata"), m_metadata}, {tr("Files"), m_files}}));
    inspection->setSizes({6500, 3500});

    m_pages->addWidget(map);
    m_pages->addWidget(tabsOf({{tr("Changes"), m_values}, {tr("Metadata"), new MetadataDiff(m_document)}}));
    m_pages->addWidget(inspection);
    m_pages->setMinimumWidth(fontMetrics().height() * 16); // and not that of the widest page
}

void Workspace::connectPanels()
{
    connect(m_compare, &CompareView::picked, this, &Workspace::showPicked);
    connect(m_compare, &CompareView::mapWanted, this, [this] { setMode(Mode::Map); });
    connect(m_compare, &CompareView::inspectionWanted, this, [this] { inspect({}); });
    connect(m_compare->rowCommands(), &RowCommands::fixWanted, m_details, &DetailsPanel::applyFix);
    connect(m_details, &DetailsPanel::inspectionWanted, this, [this] { inspect({}); });
    connect(m_details, &DetailsPanel::closed, this, [this] {
        m_dismissed = {m_picked.side, m_picked.row};
        m_details->hide();
        m_compare->focusKeys();
    });
    connect(m_details, &DetailsPanel::rowChosen, m_compare, &CompareView::goTo);
    connect(m_todo, &TodoPanel::rowChosen, m_compare, &CompareView::goTo);
    connect(m_pane, &InspectionPane::rowChosen, m_compare, &CompareView::goTo);
    connect(m_values, &ValuesPanel::rowChosen, m_compare, &CompareView::goTo);
    connect(m_values, &ValuesPanel::differenceWanted, this, [this] { inspect(tr("Difference")); });
    connect(m_values, &ValuesPanel::changesChanged, this, [this] { m_compare->setChanges(m_values->changes()); });
    connect(&m_document, &Document::comparisonChanged, this, &Workspace::followSides);
}

QList<QAction*> Workspace::createPanelActions()
{
    const auto add = [this](const QString& text, const QString& keys, QWidget* panel,
                            const std::function<void()>& focus) {
        return addAction(text, keys, this, [this, panel, focus] {
            reveal(panel);
            focus();
        });
    };
    return {add(tr("T&o Do"), tr("Ctrl+1"), m_todo, [this] { m_todo->focusFirstTask(); }),
            add(tr("Dama&ge"), tr("Ctrl+4"), m_todo, [this] { m_damage->findChild<QPushButton*>()->setFocus(); }),
            add(tr("M&etadata"), tr("Ctrl+5"), m_metadata,
                [this] { m_metadata->findChild<QAbstractItemView*>("list")->setFocus(); }),
            add(tr("Fi&les"), tr("Ctrl+6"), m_files,
                [this] { m_files->findChild<QAbstractItemView*>("list")->setFocus(); }),
            add(tr("R&ules"), tr("Ctrl+7"), m_rules, [this] { m_rules->focusList(); })};
}

void Workspace::reveal(QWidget* panel)
{
    for (const ModeLayout& each : modeLayouts) {
        if (m_pages->widget(static_cast<int>(each.mode))->isAncestorOf(panel)) {
            setMode(each.mode);
        }
    }
    for (QTabWidget* tabs : m_pages->findChildren<QTabWidget*>()) {
        if (tabs->indexOf(panel) >= 0) {
            tabs->setCurrentWidget(panel);
        }
    }
}

void Workspace::setMode(Mode mode)
{
    const int index = static_cast<int>(mode);
    m_modes->actions()[index]->setChecked(true);
    if (std::exchange(m_mode, mode) != mode) {
        m_pages->setCurrentIndex(index);
        if (!restoreState(m_widths[mode])) {
            shareWidth(*this, mode);
        }
        m_compare->setMode(mode);
    }
}

void Workspace::resetLayout()
{
    m_widths.clear();
    shareWidth(*this, m_mode);
    m_centre->setSizes({height(), fontMetrics().height() * 7});
}

void Workspace::saveLayout()
{
    QSettings saved = settings();
    m_widths[m_mode] = saveState();
    for (const ModeLayout& each : modeLayouts) {
        saved.setValue(each.setting, m_widths[each.mode]);
    }
    saved.setValue("layout/drawer", m_centre->saveState());
    if (m_inspectorWindow) {
        saved.setValue("layout/inspector", m_inspectorWindow->saveGeometry());
    }
}

void Workspace::compareValues()
{
    reveal(m_values);
    m_values->start();
}

void Workspace::checkHealth()
{
    reveal(m_todo);
    m_damage->start();
}

/// One file is for inspecting, and two for mapping. A mode that the user chose stays until that changes.
void Workspace::followSides()
{
    const PerSide<Opened>& sides = m_document.comparison()->sides;
    const bool isAwaited = std::ranges::any_of(bothSides, [this](Side side) {
        return !m_document.opened(side).checkpoint && !m_document.opening(side).isEmpty();
    });
    const bool isError = isFromError(sides.model.checkpoint);
    const Mode suited =
        !sides.checkpoint.tree != !sides.model.tree && !isError && !isAwaited ? Mode::Inspect : Mode::Map;
    const bool isEmpty = !sides.checkpoint.tree && !sides.model.tree;
    m_modes->actions()[static_cast<int>(Mode::Inspect)]->setEnabled(!isEmpty);
    if (std::exchange(m_suitedMode, suited) != suited || isEmpty) {
        setMode(suited);
    }
}

void Workspace::showPicked(const Picked& picked, bool mayDrag)
{
    m_picked = picked;
    const bool isInspecting = m_mode == Mode::Inspect;
    const bool isOpen = picked.row != KeyTree::none && std::pair(picked.side, picked.row) != m_dismissed;
    m_dismissed.second = isOpen ? KeyTree::none : m_dismissed.second;
    m_details->showRow(picked, isOpen && !isInspecting); // Inspect shows the values beside it
    // Not on a press, which may start a drag to a row that the drawer would cover.
    if (!isOpen || !mayDrag) {
        const bool opens = isOpen && m_details->isHidden();
        m_details->setVisible(isOpen);
        if (opens) {
            m_compare->keepCurrentInView();
        }
    }
    if (isInspecting && picked.comparison->sides[picked.side].tree) {
        m_pane->setPicked(picked);
        m_metadata->showOnly(picked.side);
        m_files->showOnly(picked.side);
    }
    if (m_inspector) {
        m_inspector->setPicked(picked);
    }
}

void Workspace::inspect(const QString& role)
{
    if (!m_inspectorWindow) {
        m_inspectorWindow = new QDialog(this);
        m_inspectorWindow->setWindowTitle(tr("Tensor"));
        m_inspectorWindow->resize(820, 620);
        m_inspectorWindow->restoreGeometry(settings().value("layout/inspector").toByteArray());
        auto* layout = new QVBoxLayout(m_inspectorWindow);
        layout->setContentsMargins(0, 4, 4, 4);
        layout->addWidget(m_inspector = new TensorInspector(m_document));
    }
    m_inspector->setPicked(m_picked);
    m_inspector->prefer(role);
    m_inspectorWindow->show();
    m_inspectorWindow->raise();
    m_inspectorWindow->activateWindow();
}

} // namespace ckptscope::gui
