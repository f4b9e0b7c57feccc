#include "app/gui/workspace.h"

#include "app/gui/common/widgets.h"
#include "app/gui/compare/compare_view.h"
#include "app/gui/findings/findings_panel.h"
#include "app/gui/findings/suggestions_panel.h"
#include "app/gui/panels/details_panel.h"
#include "app/gui/panels/files_panel.h"
#include "app/gui/panels/metadata_panel.h"
#include "app/gui/panels/pairs_panel.h"
#include "app/gui/panels/rules_panel.h"
#include "app/gui/session/settings.h"
#include "app/gui/values/health_panel.h"
#include "app/gui/values/tensor_inspector.h"
#include "app/gui/values/values_panel.h"

#include <QBoxLayout>
#include <QDialog>
#include <QSplitter>
#include <QTabWidget>
#include <QToolButton>

namespace ckptscope::gui {

Workspace::Workspace(Document& document, const PerSide<QMenu*>& openMenus, QMenu* copyMenu,
                     const QList<QAction*>& buttons)
    : m_document(document),
      m_compare(new CompareView(document, openMenus)),
      m_rules(new RulesPanel(document, copyMenu)),
      m_suggestions(new SuggestionsPanel(document)),
      m_details(new DetailsPanel),
      m_values(new ValuesPanel(document)),
      m_health(new HealthPanel(document)),
      m_tabs(createTabs())
{
    auto* sidebar = new QWidget;
    auto* sidebarLayout = new QVBoxLayout(sidebar);
    sidebarLayout->setContentsMargins(0, 0, 0, 0);
    sidebarLayout->addLayout(createButtons(buttons));
    sidebarLayout->addWidget(
        addSplitter(Qt::Vertical, addSplitter(Qt::Vertical, m_rules, m_suggestions, 58), m_details, 42), 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(10, 4, 10, 0);
    layout->addWidget(addSplitter(Qt::Horizontal, addSplitter(Qt::Vertical, m_compare, m_tabs, 30), sidebar, 25));
    resetLayout();
    const QSettings saved = settings();
    for (size_t i = 0; i < m_splitters.size(); ++i) {
        m_splitters[i].first->restoreState(saved.value(QString("layout/splitter%1").arg(i)).toByteArray());
    }

    connect(m_compare, &CompareView::picked, this, &Workspace::showPicked);
    connect(m_compare, &CompareView::inspectionWanted, this, [this] { inspect({}); });
    connect(m_details, &DetailsPanel::inspectionWanted, this, [this] { inspect({}); });
    connect(m_details, &DetailsPanel::rowChosen, m_compare, &CompareView::goTo);
    connect(m_values, &ValuesPanel::differenceWanted, this, [this] { inspect(tr("Difference")); });
    connect(&document, &Document::comparisonChanged, this, &Workspace::followSides);
    m_suggestions->hide();
}

QTabWidget* Workspace::createTabs()
{
    auto* findings = new FindingsPanel(m_document);
    auto* pairs = new PairsPanel;
    connect(findings, &FindingsPanel::rowChosen, m_compare, &CompareView::goTo);
    connect(pairs, &PairsPanel::rowChosen, m_compare, &CompareView::goTo);
    connect(m_values, &ValuesPanel::rowChosen, m_compare, &CompareView::goTo);
    connect(m_health, &HealthPanel::rowChosen, m_compare, &CompareView::goTo);
    connect(m_compare, &CompareView::contentsChanged, pairs, &PairsPanel::setContents);

    auto* tabs = new QTabWidget;
    tabs->tabBar()->setAccessibleName(tr("Reports"));
    tabs->addTab(findings, tr("Findings"));
    tabs->addTab(pairs, tr("Pairs"));
    tabs->addTab(m_values, tr("Values"));
    tabs->addTab(m_health, tr("Health"));
    tabs->addTab(new MetadataPanel(m_document), tr("Metadata"));
    tabs->addTab(new FilesPanel(m_document), tr("Files"));
    return tabs;
}

QList<QAction*> Workspace::createTabActions()
{
    QList<QAction*> actions;
    for (int tab = 0; tab < m_tabs->count(); ++tab) {
        actions << addAction(m_tabs->tabText(tab), tr("Ctrl+%1").arg(tab + 1), this, [this, tab] {
            m_tabs->setCurrentIndex(tab);
            m_tabs->currentWidget()->findChild<QAbstractItemView*>("list")->setFocus();
        });
    }
    return actions;
}

QLayout* Workspace::createButtons(const QList<QAction*>& actions)
{
    auto* row = new QHBoxLayout;
    row->addStretch();
    for (QAction* action : actions) {
        QToolButton* button = buttonFor(action);
        button->setProperty("primary", action == actions.back());
        button->setStyleSheet("QToolButton { padding: 7px 16px; }");
        row->addWidget(button);
    }
    return row;
}

QSplitter* Workspace::addSplitter(Qt::Orientation orientation, QWidget* first, QWidget* second, int secondPercent)
{
    auto* splitter = new QSplitter(orientation);
    splitter->setHandleWidth(8);
    splitter->addWidget(first);
    splitter->addWidget(second);
    splitter->setCollapsible(0, false);
    m_splitters.emplace_back(splitter, secondPercent);
    return splitter;
}

void Workspace::resetLayout()
{
    for (const auto& [splitter, secondPercent] : m_splitters) {
        // Sizes above any real one count only by their ratio.
        splitter->setSizes({(100 - secondPercent) * 100, secondPercent * 100});
    }
}

void Workspace::saveLayout() const
{
    QSettings saved = settings();
    for (size_t i = 0; i < m_splitters.size(); ++i) {
        const QSplitter* splitter = m_splitters[i].first;
        const bool isBorrowed = splitter == m_tabs->parentWidget() && !m_rowsOfTwoSides.isEmpty();
        saved.setValue(QString("layout/splitter%1").arg(i), isBorrowed ? m_rowsOfTwoSides : splitter->saveState());
    }
    if (m_inspectorWindow) {
        saved.setValue("layout/inspector", m_inspectorWindow->saveGeometry());
    }
}

void Workspace::compareValues()
{
    m_tabs->setCurrentWidget(m_values);
    m_values->start();
}

void Workspace::checkHealth()
{
    m_tabs->setCurrentWidget(m_health);
    m_health->start(m_document.opened(Side::Checkpoint).checkpoint ? Side::Checkpoint : Side::Model);
}

void Workspace::followSides()
{
    const Comparison& comparison = *m_document.comparison();
    // With one file, the values above need the room more than the tabs below.
    auto* rows = qobject_cast<QSplitter*>(m_tabs->parentWidget());
    if (m_compare->isInspecting() && m_rowsOfTwoSides.isEmpty()) {
        m_rowsOfTwoSides = rows->saveState();
        rows->setSizes({8400, 1600});
    } else if (!m_compare->isInspecting() && !m_rowsOfTwoSides.isEmpty()) {
        rows->restoreState(std::exchange(m_rowsOfTwoSides, {}));
    }
    // One file has no findings, only its warnings. A tab that the user chose stays.
    const int wanted = m_compare->isInspecting() && comparison.notes.empty()
                           ? m_tabs->indexOf(m_tabs->findChild<MetadataPanel*>())
                           : 0;
    if (m_tabs->currentIndex() == std::exchange(m_defaultTab, wanted)) {
        m_tabs->setCurrentIndex(wanted);
    }
}

void Workspace::showPicked(const Picked& picked)
{
    m_picked = picked;
    // With one side open, the other already shows the values.
    m_details->showRow(picked, !m_compare->isInspecting());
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
