#include "app/gui/main_window.h"

#include "app/gui/common/banner.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/compare/compare_view.h"
#include "app/gui/compare/row_commands.h"
#include "app/gui/dialogs/shortcuts_dialog.h"
#include "app/gui/document/example.h"
#include "app/gui/file_commands.h"
#include "app/gui/findings/suggestions_panel.h"
#include "app/gui/panels/rules_panel.h"
#include "app/gui/panels/start_page.h"
#include "app/gui/rule_commands.h"
#include "app/gui/session/recovery.h"
#include "app/gui/session/settings.h"
#include "app/gui/values/values_panel.h"
#include "app/gui/workspace.h"

#include <QActionGroup>
#include <QApplication>
#include <QBoxLayout>
#include <QCloseEvent>
#include <QFileInfo>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QScreen>
#include <QStackedWidget>
#include <QStatusBar>

namespace ckptscope::gui {
namespace {

enum Page { StartingPage, WorkingPage };

} // namespace

MainWindow::MainWindow(Document& document)
    : m_document(document),
      m_files(new FileCommands(document, this)),
      m_ruleCommands(new RuleCommands(document, this)),
      m_openMenus{m_files->createOpenMenu(Side::Checkpoint), m_files->createOpenMenu(Side::Model)},
      m_banner(new Banner(tr("Message"))),
      m_recovery(new Recovery(document, m_banner)),
      m_pages(new QStackedWidget),
      m_scopeNote(plainLabel({}, "muted")),
      m_rulesState(plainLabel({}, "muted"))
{
    setAcceptDrops(true);
    resize(QSize(1440, 900).boundedTo(screen()->availableSize() * 0.95));
    restoreGeometry(settings().value("layout/window").toByteArray());
    createActions();

    auto* start = new StartPage(m_openMenus.checkpoint->actions()[0], m_example);
    connect(start, &StartPage::recentChosen, this,
            [this](const QString& path) { m_document.open(Side::Checkpoint, toPath(path)); });
    m_workspace = new Workspace(document, m_openMenus, m_ruleCommands->copyMenu(), {m_undo, m_redo, m_export});
    m_pages->addWidget(start);
    m_pages->addWidget(m_workspace);
    setCentralWidget(new QWidget);
    auto* bannerRow = new QHBoxLayout;
    bannerRow->setContentsMargins(10, 0, 10, 0);
    bannerRow->addWidget(m_banner);
    auto* layout = new QVBoxLayout(centralWidget());
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addLayout(bannerRow);
    layout->addWidget(m_pages, 1);
    createFileMenu();
    createEditMenu();
    createViewMenu();
    createOtherMenus();
    m_scopeNote->setAccessibleName(tr("What was compared"));
    statusBar()->setSizeGripEnabled(false);
    statusBar()->setContentsMargins(8, 0, 8, 0);
    statusBar()->addWidget(m_scopeNote, 1);
    statusBar()->addPermanentWidget(m_rulesState);

    connect(m_ruleCommands, &RuleCommands::said, this,
            [this](const QString& text) { statusBar()->showMessage(text, 6000); });
    connect(m_ruleCommands, &RuleCommands::rowChosen, m_workspace->compareView(), &CompareView::goTo);
    connect(m_ruleCommands, &RuleCommands::failed, m_banner, &Banner::showError);
    connect(&document, &Document::noticed, this, [this](const QString& text) { m_banner->offer(text, {{tr("OK")}}); });
    connect(m_files, &FileCommands::failed, m_banner, &Banner::showError);
    connect(m_workspace->valuesPanel(), &ValuesPanel::verdictChanged, this, &MainWindow::refresh);
    connect(&document, &Document::fileOpened, this, [](const QString& path) {
        if (QFileInfo::exists(path)) {
            addRecentFile(path);
        }
    });
    for (const auto signal :
         {&Document::sidesChanged, &Document::rulesChanged, &Document::comparisonChanged, &Document::adviceChanged}) {
        connect(&document, signal, this, &MainWindow::refresh);
    }
    refresh();
}

void MainWindow::createActions()
{
    m_example = addAction(tr("Open the E&xample"), this, [this] { openExample(m_document); });
    m_export = addAction(tr("&Export…"), tr("Ctrl+E"), m_files, &FileCommands::exportCheckpoint);
    m_undo = m_document.undoStack().createUndoAction(this);
    m_undo->setShortcuts(QKeySequence::Undo);
    m_undo->setIconText(tr("Undo"));
    m_redo = m_document.undoStack().createRedoAction(this);
    m_redo->setShortcuts({tr("Ctrl+Shift+Z"), tr("Ctrl+Y")});
    m_redo->setIconText(tr("Redo"));
    // Their text names keys, and would otherwise become a tooltip that may be taken for HTML.
    m_undo->setToolTip(tr("Undo (Ctrl+Z)"));
    m_redo->setToolTip(tr("Redo (Ctrl+Shift+Z)"));
}

void MainWindow::createFileMenu()
{
    QMenu* file = menuBar()->addMenu(tr("&File"));
    for (const Side side : bothSides) {
        file->addActions(m_openMenus[side]->actions());
        file->addSeparator();
    }
    const auto hasValues = [this](Side side) {
        return m_document.opened(side).checkpoint && m_document.opened(side).checkpoint->hasValues();
    };
    m_conditions.emplace_back(
        file->addAction(tr("Re&load"), tr("F5"), this,
                        [this] { std::ranges::for_each(bothSides, [this](Side side) { m_document.reload(side); }); }),
        [this] { return m_document.opened(Side::Checkpoint).stamp || m_document.opened(Side::Model).stamp; });
    m_conditions.emplace_back(
        file->addAction(tr("&Swap the Sides"), tr("Ctrl+Shift+X"), &m_document, &Document::swapSides),
        [this] { return m_document.canSwapSides(); });
    file->addAction(m_example);
    file->addSeparator();
    m_conditions.emplace_back(
        file->addAction(tr("Check for &Damage"), tr("Ctrl+K"), m_workspace, &Workspace::checkHealth),
        [hasValues] { return std::ranges::any_of(bothSides, hasValues); });
    m_conditions.emplace_back(
        file->addAction(tr("Compare the &Values"), tr("Ctrl+D"), m_workspace, &Workspace::compareValues),
        [hasValues] { return std::ranges::all_of(bothSides, hasValues); });
    file->addAction(m_export);
    file->addSeparator();
    file->addAction(tr("&Quit"), tr("Ctrl+Q"), this, &QWidget::close);
}

void MainWindow::createEditMenu()
{
    CompareView* compare = m_workspace->compareView();
    QMenu* edit = menuBar()->addMenu(tr("&Edit"));
    edit->addActions({m_undo, m_redo});
    edit->addSeparator();
    edit->addActions(compare->rowCommands()->editActions());
    m_conditions.emplace_back(
        edit->addAction(tr("Copy the Findings as Mark&down"), tr("Ctrl+Shift+M"), this,
                        [this] { m_ruleCommands->copyFindings(m_workspace->valuesPanel()->changes()); }),
        [this] { return m_export->isEnabled(); });
    edit->addSeparator();
    edit->addAction(tr("&Filter Keys"), QKeySequence::Find, compare, &CompareView::focusSearch);
}

void MainWindow::createViewMenu()
{
    QMenu* view = menuBar()->addMenu(tr("&View"));
    for (QAction* action : m_workspace->compareView()->viewActions()) {
        view->addAction(action ? action : view->addSeparator());
    }
    view->addSeparator();
    view->addAction(tr("&Keys"), tr("Ctrl+0"), this, [compare = m_workspace->compareView()] {
        compare->view(compare->view(Side::Checkpoint)->isVisible() ? Side::Checkpoint : Side::Model)->setFocus();
    });
    view->addActions(m_workspace->createTabActions());
    view->addSeparator();
    QMenu* themes = view->addMenu(tr("&Theme"));
    auto* group = new QActionGroup(themes);
    for (const auto& [choice, name] :
         {std::pair(ThemeChoice::System, tr("As the &System")), std::pair(ThemeChoice::Light, tr("&Light")),
          std::pair(ThemeChoice::Dark, tr("&Dark"))}) {
        QAction* action = group->addAction(themes->addAction(name, this, [chosen = choice] {
            saveThemeChoice(chosen);
            applyTheme(*qApp, chosen);
        }));
        action->setCheckable(true);
        action->setChecked(choice == savedThemeChoice());
    }
    view->addAction(tr("&Reset the Layout"), m_workspace, &Workspace::resetLayout);
}

void MainWindow::createOtherMenus()
{
    QMenu* rules = menuBar()->addMenu(tr("&Rules"));
    rules->addActions(m_workspace->rulesPanel()->ruleActions());
    rules->addSeparator();
    rules->addAction(m_workspace->suggestionsPanel()->applyAllAction());
    m_ruleCommands->addActionsTo(*rules);
    rules->addSeparator();
    rules->addAction(tr("&Load Rules…"), tr("Ctrl+L"), m_files, &FileCommands::loadRules);
    rules->addAction(tr("&Save Rules"), QKeySequence::Save, m_files, &FileCommands::saveRules);
    rules->addAction(tr("Sa&ve Rules As…"), tr("Ctrl+Shift+S"), m_files, &FileCommands::saveRulesAs);

    QMenu* help = menuBar()->addMenu(tr("&Help"));
    help->addAction(tr("&Keyboard Shortcuts"), tr("F1"), this, [this] { showShortcuts(menuBar()); });
    help->addAction(tr("&About ckptscope"), this, [this] {
        QMessageBox::about(this, tr("About ckptscope"),
                           tr("ckptscope %1\n\nInspects, remaps and converts PyTorch checkpoints.\n"
                              "MIT licence. Built with Qt %2 and LibTorch.")
                               .arg(CKPTSCOPE_VERSION, qVersion()));
    });
}

void MainWindow::refresh()
{
    const bool hasStarted = std::ranges::any_of(bothSides, [this](Side side) {
        return m_document.opened(side).checkpoint || !m_document.opening(side).isEmpty() ||
               !m_document.failure(side).isEmpty();
    });
    const Page page = hasStarted || !m_document.rules().empty() ? WorkingPage : StartingPage;
    if (m_pages->currentIndex() != page) {
        m_pages->setCurrentIndex(page);
        m_workspace->compareView()->view(Side::Checkpoint)->setFocus();
    }
    // Not while the plan lags behind an edit: the export must be of the rules that are shown.
    m_export->setEnabled(m_document.comparison()->plan && !m_document.isBusy());

    const CheckpointPtr& checkpoint = m_document.opened(Side::Checkpoint).checkpoint;
    setWindowTitle(checkpoint ? QFileInfo(shown(checkpoint->path())).fileName() + " – ckptscope" : "ckptscope");
    for (const auto& [action, isUsable] : m_conditions) {
        action->setEnabled(isUsable());
    }
    const Comparison& comparison = *m_document.comparison();
    const QString& verdict = m_workspace->valuesPanel()->verdict();
    const ValueFindings values =
        m_document.isCurrent(m_document.advice()) ? m_document.advice()->values : ValueFindings();
    m_scopeNote->setText(
        !comparison.hasBothSides()
            ? ""
            : tr("%1 unresolved. ").arg(comparison.plan->keys.problems()) +
                  (verdict.isEmpty() ? shown(values.text()) : tr("Values of the matched keys: %1.").arg(verdict)));
    QStringList state{QFileInfo(m_document.rulesPath()).fileName(),
                      m_document.hasUnsavedRules() ? tr("unsaved rules") : ""};
    state.removeAll("");
    m_rulesState->setText(state.join(" · "));
}

void MainWindow::closeEvent(QCloseEvent* event)
{
    event->setAccepted(m_files->mayDiscardRules());
    if (event->isAccepted()) {
        m_recovery->discard();
        m_workspace->saveLayout();
        settings().setValue("layout/window", saveGeometry());
    }
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event)
{
    const QList<QUrl> urls = event->mimeData()->urls();
    if (!urls.isEmpty() && urls.front().isLocalFile()) {
        event->setDropAction(Qt::CopyAction); // a file manager deletes what it believes was moved
        event->accept();
    }
}

void MainWindow::dropEvent(QDropEvent* event)
{
    const QWidget* sides = m_workspace->compareView();
    const bool onModel = sides->isVisible() && event->position().x() >= sides->mapTo(this, sides->rect().center()).x();
    const QList<QUrl> urls = event->mimeData()->urls();
    m_document.open(onModel && urls.size() == 1 ? Side::Model : Side::Checkpoint, toPath(urls[0].toLocalFile()));
    if (urls.size() > 1) {
        m_document.open(Side::Model, toPath(urls[1].toLocalFile()));
    }
    event->setDropAction(Qt::CopyAction);
    event->accept();
}

} // namespace ckptscope::gui
