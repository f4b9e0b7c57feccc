#include "app/gui/main_window.h"

#include "app/gui/common/banner.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/compare/compare_view.h"
#include "app/gui/compare/pointing/row_commands.h"
#include "app/gui/dialogs/shortcuts_dialog.h"
#include "app/gui/document/example.h"
#include "app/gui/file_commands.h"
#include "app/gui/findings/todo_panel.h"
#include "app/gui/findings/verdict_strip.h"
#include "app/gui/panels/rules_panel.h"
#include "app/gui/panels/side_chip.h"
#include "app/gui/panels/side_notices.h"
#include "app/gui/panels/start_page.h"
#include "app/gui/rule_commands.h"
#include "app/gui/session/recovery.h"
#include "app/gui/session/settings.h"
#include "app/gui/source_commands.h"
#include "app/gui/values/values_panel.h"
#include "app/gui/work_commands.h"
#include "app/gui/workspace.h"
#include "core/io/platform/atomic_output.h"
#include "core/text/json.h"

#include <QActionGroup>
#include <QApplication>
#include <QBoxLayout>
#include <QCloseEvent>
#include <QFileInfo>
#include <QLabel>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QScreen>
#include <QStackedWidget>
#include <QStatusBar>
#include <QToolButton>

namespace ckptscope::gui {
namespace {

enum Page { StartingPage, WorkingPage };
constexpr int spacing = 5;

} // namespace

MainWindow::MainWindow(Document& document)
    : m_document(document),
      m_files(new FileCommands(document, this)),
      m_work(new WorkCommands(document, this, [this] { return m_files->saveRules(); })),
      m_ruleCommands(new RuleCommands(document, this)),
      m_sources(new SourceCommands(document, this)),
      m_openMenus{m_files->createOpenMenu(Side::Checkpoint), m_files->createOpenMenu(Side::Model)},
      m_banner(new Banner(tr("Message"))),
      m_recovery(new Recovery(document, m_banner)),
      m_pages(new QStackedWidget),
      m_workspace(new Workspace(document, m_ruleCommands->copyMenu()))
{
    setAcceptDrops(true);
    resize(QSize(1440, 900).boundedTo(screen()->availableSize() * 0.95));
    restoreGeometry(settings().value("layout/window").toByteArray());
    createActions();
    m_sources->addActionsTo(*m_openMenus.checkpoint);
    m_start = new StartPage({{m_openMenus.checkpoint->actions()[0], m_openMenus.model->actions()[0]},
                             m_files->openFromAction(),
                             m_files->pasteAction(),
                             m_files->pythonAction(),
                             m_example},
                            m_work->recent());
    m_pages->addWidget(m_start);
    m_pages->addWidget(createWorkingPage());
    setCentralWidget(new QWidget);
    auto* layout = new QVBoxLayout(centralWidget());
    layout->setContentsMargins(8, 2, 8, 6);
    layout->setSpacing(spacing);
    layout->addWidget(m_banner);
    for (const Side side : bothSides) {
        new SideNotices(document, side, layout);
    }
    layout->addWidget(m_work->setAsideBanner());
    layout->addWidget(m_sources->dropBanner());
    layout->addWidget(m_pages, 1);

    createFileMenu();
    createEditMenu();
    createViewMenu();
    createOtherMenus();
    connectCommands();
    refresh();
}

QWidget* MainWindow::createWorkingPage()
{
    auto* verdict = new VerdictStrip(m_document, m_ruleCommands->evidenceActions());
    connect(verdict, &VerdictStrip::clicked, this, [this] { m_workspace->reveal(m_workspace->todoPanel()); });
    auto* page = new QWidget;
    auto* layout = new QVBoxLayout(page);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->setSpacing(spacing);
    layout->addLayout(createTopBar());
    layout->addWidget(verdict);
    layout->addWidget(m_workspace, 1);
    return page;
}

QBoxLayout* MainWindow::createTopBar()
{
    for (const Side side : bothSides) {
        m_chips[side] = new SideChip(m_document, side, m_openMenus[side]);
    }
    auto* bar = new QHBoxLayout;
    bar->addWidget(m_chips.checkpoint);
    bar->addWidget(plainLabel("→", "muted"));
    bar->addWidget(m_chips.model);
    bar->addSpacing(10);
    bar->addStretch();
    bar->addWidget(segmentedButtons(m_workspace->modeActions()));
    bar->addSpacing(10);
    for (QAction* action : {m_undo, m_redo, m_export}) {
        QToolButton* button = buttonFor(action);
        button->setProperty("primary", action == m_export);
        bar->addWidget(button);
    }
    return bar;
}

void MainWindow::connectCommands()
{
    CompareView* compare = m_workspace->compareView();
    connect(m_start, &StartPage::recentChosen, this, [this](const QString& path) { open(Side::Checkpoint, path); });
    connect(m_files, &FileCommands::chosen, this, &MainWindow::open);
    connect(m_sources, &SourceCommands::openInstead, this,
            [this](const QString& path) { open(Side::Checkpoint, path); });
    connect(m_files, &FileCommands::failed, m_banner, &Banner::showError);
    connect(m_work, &WorkCommands::said, compare, &CompareView::say);
    connect(m_work, &WorkCommands::failed, m_banner, &Banner::showError);
    connect(m_ruleCommands, &RuleCommands::said, compare, &CompareView::say);
    connect(m_ruleCommands, &RuleCommands::rowChosen, compare, &CompareView::goTo);
    connect(m_ruleCommands, &RuleCommands::failed, m_banner, &Banner::showError);
    connect(&m_document, &Document::noticed, this,
            [this](const QString& text) { m_banner->offer(m_notice = text, {{tr("OK")}}); });
    // It is about one step, and may name rules by their numbers.
    connect(&m_document.undoStack(), &QUndoStack::indexChanged, this, [this] { m_banner->withdraw(m_notice); });
    connect(&m_document, &Document::fileOpened, this, [](const QString& path) {
        if (mayExist(path)) {
            addRecentFile(path);
        }
    });
    for (const auto signal :
         {&Document::sidesChanged, &Document::rulesChanged, &Document::comparisonChanged, &Document::adviceChanged}) {
        connect(&m_document, signal, this, &MainWindow::refresh);
    }
}

void MainWindow::open(Side side, const QString& path)
{
    m_work->open(side, path);
}

void MainWindow::createActions()
{
    m_example = addAction(tr("Open the E&xample"), this, [this] {
        if (m_work->mayLeave()) {
            openExample(m_document);
        }
    });
    m_export = addAction(tr("&Export…"), tr("Ctrl+E"), m_files, &FileCommands::exportCheckpoint);
    m_export->setIconText(tr("Export…"));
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
    m_work->addActionsTo(*file);
    file->addSeparator();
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
    m_conditions.emplace_back(edit->addAction(tr("Copy the Findings as Mark&down"), tr("Ctrl+Shift+M"), this,
                                              [this] {
                                                  const Changes& changes = m_workspace->valuesPanel()->changes();
                                                  m_ruleCommands->copyFindings(changes ? *changes
                                                                                       : std::vector<TensorChange>());
                                              }),
                              [this] { return m_export->isEnabled(); });
    edit->addSeparator();
    edit->addAction(tr("&Filter Keys"), QKeySequence::Find, compare, &CompareView::focusSearch);
}

void MainWindow::createViewMenu()
{
    QMenu* view = menuBar()->addMenu(tr("&View"));
    view->addActions(m_workspace->modeActions());
    view->addSeparator();
    for (QAction* action : m_workspace->compareView()->viewActions()) {
        view->addAction(action ? action : view->addSeparator());
    }
    view->addSeparator();
    view->addAction(tr("&Keys"), tr("Ctrl+0"), m_workspace->compareView(), &CompareView::focusKeys);
    view->addActions(m_workspace->createPanelActions());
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
    rules->addAction(m_workspace->todoPanel()->applyAllAction());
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
        return m_document.opened(side).checkpoint || !m_document.opening(side).isEmpty();
    });
    const Page page = hasStarted || !m_document.rules().empty() ? WorkingPage : StartingPage;
    if (m_pages->currentIndex() != page) {
        m_pages->setCurrentIndex(page);
        m_workspace->compareView()->focusKeys();
    }
    // Not while the plan lags behind an edit: the export must be of the rules that are shown.
    m_export->setEnabled(m_document.comparison()->plan && !m_document.isBusy());
    for (const auto& [action, isUsable] : m_conditions) {
        action->setEnabled(isUsable());
    }
    const CheckpointPtr& checkpoint = m_document.opened(Side::Checkpoint).checkpoint;
    QStringList title{checkpoint ? fileTitle(checkpoint->path()) : "", QFileInfo(m_document.rulesPath()).fileName(),
                      m_document.hasUnsavedRules() ? tr("unsaved rules") : "", "ckptscope"};
    title.removeAll("");
    setWindowTitle(title.join(" – "));
}

void MainWindow::returnRulesTo(std::filesystem::path file)
{
    m_returnedRules = std::move(file);
    statusBar()->addPermanentWidget(new QLabel(tr("Close the window to return the rules to Python")));
}

bool MainWindow::returnRules()
{
    try {
        Json file = parseJson(decidedRulesText(m_document.decidedRules()), {});
        if (const CheckpointPtr& checkpoint = m_document.opened(Side::Checkpoint).checkpoint) {
            const OpenOptions& options = m_document.opened(Side::Checkpoint).options;
            file["made_for"] = {{"checkpoint", checkpoint->path()},
                                {"root", options.root ? Json(*options.root) : Json()},
                                {"step", options.step ? Json(*options.step) : Json()}};
        }
        writeFileAtomically(m_returnedRules, formatJson(file, 2), true);
        return true;
    } catch (const Error&) { // then they can still be saved in the usual way
        return false;
    }
}

void MainWindow::closeEvent(QCloseEvent* event)
{
    event->setAccepted((!m_returnedRules.empty() && returnRules()) || m_work->mayLeave());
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

QWidget* MainWindow::dropTarget(Side side) const
{
    return m_start->isVisible() ? m_start->dropTarget(side) : m_chips[side];
}

Side MainWindow::sideAt(QPoint position) const
{
    for (const Side side : bothSides) {
        if (const QWidget* target = dropTarget(side); target->rect().contains(target->mapFrom(this, position))) {
            return side;
        }
    }
    const QWidget* area = m_start->isVisible() || m_workspace->mode() == Mode::Inspect ? static_cast<QWidget*>(m_pages)
                                                                                       : m_workspace->compareView();
    return position.x() >= area->mapTo(this, area->rect().center()).x() ? Side::Model : Side::Checkpoint;
}

void MainWindow::showDropping(std::optional<Side> side)
{
    for (const Side each : bothSides) {
        setDropping(dropTarget(each), side == each);
    }
}

void MainWindow::dragMoveEvent(QDragMoveEvent* event)
{
    showDropping(sideAt(event->position().toPoint()));
}

void MainWindow::dragLeaveEvent(QDragLeaveEvent* /*event*/)
{
    showDropping(std::nullopt);
}

void MainWindow::dropEvent(QDropEvent* event)
{
    showDropping(std::nullopt);
    const QList<QUrl> urls = event->mimeData()->urls();
    const Side side = urls.size() == 1 ? sideAt(event->position().toPoint()) : Side::Checkpoint;
    const QString path = urls[0].toLocalFile();
    const bool isSecond = urls.size() == 1 && side == Side::Checkpoint && m_document.opened(side).checkpoint &&
                          !m_document.isExample() && !path.endsWith(shown(workEnding));
    isSecond ? m_sources->offer(path) : open(side, path);
    if (urls.size() > 1) {
        open(Side::Model, urls[1].toLocalFile());
    }
    event->setDropAction(Qt::CopyAction);
    event->accept();
}

} // namespace ckptscope::gui
