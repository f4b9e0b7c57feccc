#include "app/gui/compare/side_header.h"

#include "app/gui/common/banner.h"
#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/document/file_stamp.h"
#include "core/text/wording.h"

#include <QBoxLayout>
#include <QMenu>
#include <QTimer>
#include <QToolButton>

namespace ckptscope::gui {
namespace {

QString rootLabel(const std::string& root)
{
    return root.empty() ? SideHeader::tr("top level") : plainMenuText(shown(root));
}

} // namespace

SideHeader::SideHeader(Document& document, Side side, QMenu* openMenu)
    : m_document(document),
      m_side(side),
      m_summary(new ElidedLabel("muted")),
      m_path(new ElidedLabel("title", Qt::ElideMiddle)),
      m_step(menuButton(new QMenu(this), tr("Step of the %1").arg(nameOf(side)))),
      m_root(menuButton(new QMenu(this), tr("Weights root of the %1").arg(nameOf(side)))),
      m_open(menuButton(openMenu, tr("Open a %1").arg(nameOf(side)))),
      m_failure(messageLabel("bad")),
      m_runs(menuButton(new QMenu(this), tr("Choose a run"))),
      m_changed(new Banner(tr("Change to the %1").arg(nameOf(side))))
{
    setObjectName("card");
    m_failure->setAccessibleName(tr("Why the %1 did not open").arg(nameOf(side)));
    QLabel* role = plainLabel(nameOf(side).toUpper(), "muted");
    role->setStyleSheet("font-weight: 600; font-size: 8pt");

    auto* top = new QHBoxLayout;
    top->addWidget(role);
    top->addSpacing(8);
    top->addWidget(m_summary, 1);
    auto* bottom = new QHBoxLayout;
    bottom->setSpacing(6);
    bottom->addWidget(m_path, 1);
    bottom->addWidget(m_step);
    bottom->addWidget(m_root);
    bottom->addWidget(m_open);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(10, 6, 6, 6);
    layout->setSpacing(2);
    layout->addLayout(top);
    layout->addLayout(bottom);
    layout->addWidget(m_failure);
    m_runs->setProperty("primary", true);
    layout->addWidget(m_runs, 0, Qt::AlignLeft);
    layout->addWidget(m_changed);
    layout->addStretch();

    // By polling, since network storage sends no notifications.
    auto* timer = new QTimer(this);
    connect(timer, &QTimer::timeout, this, &SideHeader::lookForChanges);
    timer->start(std::chrono::seconds(2));

    // Queued, because the root menu is rebuilt and this may be called from one of its actions.
    for (const auto signal : {&Document::sidesChanged, &Document::comparisonChanged}) {
        connect(&document, signal, this, &SideHeader::refresh, Qt::QueuedConnection);
    }
    refresh();
}

void SideHeader::refresh()
{
    const Comparison& comparison = *m_document.comparison();
    const bool isModel = m_side == Side::Model;
    CheckpointPtr checkpoint = m_document.opened(m_side).checkpoint;
    if (isModel && comparison.hasBothSides() && comparison.openedModel == checkpoint) {
        checkpoint = comparison.plan->model;
    }
    if (const auto stamp = m_document.opened(m_side).stamp; std::exchange(m_watched, stamp) != stamp) {
        m_stampJob.cancel();
        m_noticed = stamp;
        m_changed->hide();
    }
    if (const QString opening = m_document.opening(m_side); !opening.isEmpty()) {
        m_summary->setFullText(tr("Opening…"));
        m_path->setFullText(opening);
    } else {
        m_summary->setFullText(checkpoint                            ? shown(summaryOf(*checkpoint))
                               : isModel && comparison.showsResult() ? tr("none, so the result of the rules is shown")
                                                                     : tr("open or drop one to compare with"));
        m_path->setFullText(checkpoint ? shown(checkpoint->path()) : tr("Nothing is open"));
    }
    m_open->setText(checkpoint ? tr("Change ▾") : tr("Open ▾"));
    showMessage(m_failure, m_document.failure(m_side));

    fillRunMenu(m_document.runsOnOffer(m_side));
    fillStepMenu(checkpoint ? checkpoint->contents().steps : StepSelection());

    // A reader's own root is no choice that the user has to know of.
    m_root->setVisible(checkpoint && (checkpoint->rootCandidates().size() > 1 ||
                                      checkpoint->root() != checkpoint->contents().weightsRoot.value_or("")));
    if (checkpoint) {
        m_root->setText(tr("root: %1 ▾").arg(rootLabel(checkpoint->root())));
        fillRootMenu(*checkpoint);
    }
}

void SideHeader::lookForChanges()
{
    if (!m_watched || m_watched != m_document.opened(m_side).stamp || m_stampJob.isRunning()) {
        return;
    }
    m_stampJob.start([checkpoint = m_document.opened(m_side).checkpoint] { return stampOf(*checkpoint); },
                     [this](size_t stamp) {
                         if (std::exchange(m_noticed, stamp) != stamp) {
                             m_changed->offer(tr("It has changed on disk."),
                                              {{tr("Reload"), [this] { m_document.reload(m_side); }}, {tr("Ignore")}});
                         }
                     },
                     [](const std::exception& /*error*/) {});
}

void SideHeader::fillStepMenu(const StepSelection& steps)
{
    const QString explanation = tr("%1 is open, because %2").arg(shown(steps.chosen), shown(steps.reason));
    m_step->setVisible(!steps.all.empty());
    m_step->setText(
        plainMenuText(fontMetrics().elidedText(shown(steps.chosen), Qt::ElideLeft, fontMetrics().height() * 9)) + " ▾");
    m_step->setToolTip(plainToolTip(explanation));
    QMenu* menu = m_step->menu();
    menu->clear();
    menu->addAction(plainMenuText(tr("Chosen because %1").arg(shown(steps.reason))))->setEnabled(false);
    menu->addSeparator();
    for (size_t i = steps.all.size(); i-- > 0;) {
        const std::string& name = steps.all[i].name;
        QAction* action =
            menu->addAction(plainMenuText(shown(name)), this, [this, name] { m_document.chooseStep(m_side, name); });
        action->setCheckable(true);
        action->setChecked(name == steps.chosen);
    }
}

void SideHeader::fillRunMenu(const QStringList& runs)
{
    const auto [path, steps] = m_document.stepsOnOffer(m_side);
    m_runs->setVisible(!runs.isEmpty() || !steps.empty());
    m_runs->setText(runs.isEmpty() ? tr("Choose a step ▾") : tr("Choose a run ▾"));
    m_runs->menu()->clear();
    for (const std::string& step : steps) {
        m_runs->menu()->addAction(plainMenuText(shown(step)), this,
                                  [this, run = path, step] { m_document.open(m_side, toPath(run), {.step = step}); });
    }
    for (const QString& run : runs) {
        m_runs->menu()->addAction(plainMenuText(run), this, [this, run] { m_document.open(m_side, toPath(run)); });
    }
}

void SideHeader::fillRootMenu(const Checkpoint& checkpoint)
{
    constexpr size_t mostRoots = 40;
    const std::span candidates(checkpoint.rootCandidates());
    m_root->menu()->clear();
    for (const RootCandidate& candidate : candidates.first(std::min(candidates.size(), mostRoots))) {
        const QString size = shown(counted(candidate.tensors, "tensor") + ", " + shortCount(candidate.parameters));
        QAction* action = m_root->menu()->addAction(rootLabel(candidate.path) + "\t" + size);
        action->setCheckable(true);
        action->setChecked(candidate.path == checkpoint.root());
        connect(action, &QAction::triggered, this,
                [this, root = candidate.path] { m_document.chooseRoot(m_side, root); });
    }
}

} // namespace ckptscope::gui
