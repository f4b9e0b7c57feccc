#include "app/gui/main_window.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/compare/compare_view.h"
#include "app/gui/document/example.h"
#include "app/gui/file_commands.h"
#include "app/gui/findings/findings_panel.h"
#include "app/gui/findings/suggestions_panel.h"
#include "app/gui/panels/details_panel.h"
#include "app/gui/panels/differences_panel.h"
#include "app/gui/panels/files_panel.h"
#include "app/gui/panels/metadata_panel.h"
#include "app/gui/panels/rules_panel.h"
#include "app/gui/panels/start_page.h"
#include "app/gui/rule_commands.h"

#include <QBoxLayout>
#include <QCloseEvent>
#include <QFileInfo>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QScreen>
#include <QSplitter>
#include <QStackedWidget>
#include <QStatusBar>
#include <QTabWidget>
#include <QToolButton>

namespace ckptscope::gui {
namespace {

enum Page { Start, Workspace };

/// The two keep their shares as the window is resized.
QSplitter* splitter(Qt::Orientation orientation, QWidget* first, QWidget* second, int secondPercent)
{
    auto* split = new QSplitter(orientation);
    split->setHandleWidth(8);
    split->addWidget(first);
    split->addWidget(second);
    split->setCollapsible(0, false);
    // Sizes above any real one count only by their ratio.
    split->setSizes({(100 - secondPercent) * 100, secondPercent * 100});
    return split;
}

} // namespace

MainWindow::MainWindow(Document& document)
    : m_document(document),
      m_files(new FileCommands(document, this)),
      m_ruleCommands(new RuleCommands(document, this)),
      m_openMenus{createOpenMenu(Side::Checkpoint), createOpenMenu(Side::Model)},
      m_pages(new QStackedWidget),
      m_scopeNote(plainLabel({}, "muted")),
      m_rulesState(plainLabel({}, "muted"))
{
    setWindowIcon(QIcon(":/icons/ckptscope.svg"));
    setAcceptDrops(true);
    resize(QSize(1440, 900).boundedTo(screen()->availableSize() * 0.95));
    createActions();

    const QList<QAction*> openActions = m_openMenus.checkpoint->actions();
    m_pages->addWidget(new StartPage(openActions[0], openActions[1], m_example));
    m_pages->addWidget(createWorkspace());
    setCentralWidget(m_pages);
    createMenus();
    statusBar()->setSizeGripEnabled(false);
    statusBar()->setContentsMargins(8, 0, 8, 0);
    statusBar()->addWidget(m_scopeNote, 1);
    statusBar()->addPermanentWidget(m_rulesState);

    connect(m_ruleCommands, &RuleCommands::said, this,
            [this](const QString& text) { statusBar()->showMessage(text, 6000); });
    for (const auto signal : {&Document::sidesChanged, &Document::rulesChanged, &Document::comparisonChanged}) {
        connect(&document, signal, this, &MainWindow::refresh);
    }
    refresh();
}

QMenu* MainWindow::createOpenMenu(Side side)
{
    const bool isModel = side == Side::Model;
    auto* menu = new QMenu(this);
    menu->addAction(isModel ? tr("Open &Model…") : tr("&Open Checkpoint…"), isModel ? tr("Ctrl+M") : tr("Ctrl+O"), this,
                    [this, side] { m_files->openFile(side); });
    menu->addAction(isModel ? tr("Open Model Fol&der…") : tr("Open Checkpoint &Folder…"),
                    isModel ? tr("Ctrl+Shift+M") : tr("Ctrl+Shift+O"), this,
                    [this, side] { m_files->openFolder(side); });
    if (isModel) {
        menu->addAction(tr("Model from &Python…"), tr("Ctrl+P"), m_files, &FileCommands::describeFromPython);
        menu->addAction(tr("Model from a Pas&ted Error…"), tr("Ctrl+Shift+V"), m_files, &FileCommands::pasteError);
    }
    QAction* close = menu->addAction(isModel ? tr("Close Model") : tr("Close Checkpoint"), this,
                                     [this, side] { m_document.close(side); });
    close->setEnabled(false);
    if (!isModel) {
        QAction* masters = menu->addAction(tr("Use fp32 Master &Weights"), this,
                                           [this, side](bool use) { m_document.setUseMasters(side, use); });
        masters->setCheckable(true);
        masters->setVisible(false);
        connect(&m_document, &Document::sidesChanged, masters, [this, masters, side] {
            const Opened& opened = m_document.opened(side);
            masters->setVisible(opened.checkpoint && opened.checkpoint->contents().weightsRoot);
            masters->setChecked(opened.options.useMasters);
        });
    }
    connect(&m_document, &Document::sidesChanged, close,
            [this, close, side] { close->setEnabled(m_document.opened(side).checkpoint != nullptr); });
    return menu;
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

QWidget* MainWindow::createWorkspace()
{
    m_compare = new CompareView(m_document, m_openMenus);
    m_rules = new RulesPanel(m_document, m_ruleCommands->copyMenu());
    m_suggestions = new SuggestionsPanel(m_document);
    auto* differences = new DifferencesPanel;
    auto* details = new DetailsPanel;
    connect(&m_document, &Document::comparisonChanged, differences,
            [this, differences] { differences->setComparison(m_document.comparison()); });
    connect(differences, &DifferencesPanel::rowChosen, m_compare, &CompareView::goTo);
    connect(m_compare, &CompareView::selected, details,
            [this, details](Side side, int row) { details->showRow(*m_document.comparison(), side, row); });

    auto* tabs = new QTabWidget;
    auto* findings = new FindingsPanel(m_document);
    connect(findings, &FindingsPanel::rowChosen, m_compare, &CompareView::goTo);
    tabs->addTab(findings, tr("Findings"));
    tabs->addTab(differences, tr("Differences"));
    tabs->addTab(new MetadataPanel(m_document), tr("Metadata"));
    tabs->addTab(new FilesPanel(m_document), tr("Files"));

    auto* buttons = new QHBoxLayout;
    buttons->addStretch();
    for (QAction* action : {m_undo, m_redo, m_export}) {
        QToolButton* button = buttonFor(action);
        button->setProperty("primary", action == m_export);
        button->setStyleSheet("QToolButton { padding: 7px 16px; }");
        buttons->addWidget(button);
    }
    auto* sidebar = new QWidget;
    auto* sidebarLayout = new QVBoxLayout(sidebar);
    sidebarLayout->setContentsMargins(0, 12, 0, 0);
    sidebarLayout->setSpacing(18);
    sidebarLayout->addLayout(buttons);
    sidebarLayout->addWidget(splitter(Qt::Vertical, splitter(Qt::Vertical, m_rules, m_suggestions, 56), details, 24),
                             1);

    QSplitter* workspace = splitter(Qt::Horizontal, splitter(Qt::Vertical, m_compare, tabs, 28), sidebar, 25);
    workspace->setContentsMargins(10, 4, 10, 0);
    return workspace;
}

void MainWindow::createMenus()
{
    QMenu* file = menuBar()->addMenu(tr("&File"));
    for (const Side side : bothSides) {
        file->addActions(m_openMenus[side]->actions());
        file->addSeparator();
    }
    file->addActions({m_example, m_export});
    file->addSeparator();
    file->addAction(tr("&Quit"), tr("Ctrl+Q"), this, &QWidget::close);

    QMenu* edit = menuBar()->addMenu(tr("&Edit"));
    edit->addActions({m_undo, m_redo});
    edit->addSeparator();
    edit->addActions(m_compare->rowActions());
    edit->addSeparator();
    edit->addAction(tr("&Filter Keys"), QKeySequence::Find, m_compare, &CompareView::focusSearch);

    QMenu* rules = menuBar()->addMenu(tr("&Rules"));
    rules->addActions(m_rules->ruleActions());
    rules->addSeparator();
    rules->addAction(m_suggestions->applyAllAction());
    m_ruleCommands->addActionsTo(*rules);
    rules->addSeparator();
    rules->addAction(tr("&Load Rules…"), tr("Ctrl+L"), m_files, &FileCommands::loadRules);
    rules->addAction(tr("&Save Rules"), QKeySequence::Save, m_files, &FileCommands::saveRules);
    rules->addAction(tr("Sa&ve Rules As…"), tr("Ctrl+Shift+S"), m_files, &FileCommands::saveRulesAs);

    menuBar()->addMenu(tr("&Help"))->addAction(tr("&About ckptscope"), this, [this] {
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
    const Page page = hasStarted || !m_document.rules().empty() ? Workspace : Start;
    if (m_pages->currentIndex() != page) {
        m_pages->setCurrentIndex(page);
        m_compare->view(Side::Checkpoint)->setFocus();
    }
    // Not while the plan lags behind an edit: the export must be of the rules that are shown.
    m_export->setEnabled(m_document.comparison()->plan && !m_document.isBusy());

    const CheckpointPtr& checkpoint = m_document.opened(Side::Checkpoint).checkpoint;
    setWindowTitle(checkpoint ? QFileInfo(shown(checkpoint->path())).fileName() + " – ckptscope" : "ckptscope");
    m_scopeNote->setText(
        m_document.comparison()->hasBothSides() ? tr("Names and shapes were compared; values were not.") : "");
    QStringList state{QFileInfo(m_document.rulesPath()).fileName(),
                      m_document.hasUnsavedRules() ? tr("unsaved rules") : ""};
    state.removeAll("");
    m_rulesState->setText(state.join(" · "));
}

void MainWindow::closeEvent(QCloseEvent* event)
{
    event->setAccepted(m_files->mayDiscardRules());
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
    const int modelEdge = m_compare->view(Side::Model)->rowArea().left();
    const bool onModel = m_pages->currentIndex() == Workspace && event->position().x() >= modelEdge;
    m_document.open(onModel ? Side::Model : Side::Checkpoint, toPath(event->mimeData()->urls().front().toLocalFile()));
    event->setDropAction(Qt::CopyAction);
    event->accept();
}

} // namespace ckptscope::gui
