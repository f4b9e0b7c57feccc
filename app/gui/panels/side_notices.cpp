#include "app/gui/panels/side_notices.h"

#include "app/gui/common/banner.h"
#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/document/file_stamp.h"

#include <QBoxLayout>
#include <QMenu>
#include <QTimer>
#include <QToolButton>

namespace ckptscope::gui {

SideNotices::SideNotices(Document& document, Side side, QBoxLayout* layout)
    : QObject(layout),
      m_document(document),
      m_side(side),
      m_failure(new Banner(tr("Why the %1 did not open").arg(nameOf(side)))),
      m_runs(menuButton(new QMenu(m_failure), tr("Choose a run"))),
      m_faults(new Banner(tr("What the %1 lacks").arg(nameOf(side)))),
      m_changed(new Banner(tr("Change to the %1").arg(nameOf(side))))
{
    m_runs->setProperty("primary", true);
    m_failure->addControl(m_runs);
    setTone(m_failure, "bad");
    setTone(m_faults, "bad");
    for (Banner* banner : {m_failure, m_faults, m_changed}) {
        layout->addWidget(banner);
    }
    // By polling, since network storage sends no notifications.
    auto* timer = new QTimer(this);
    connect(timer, &QTimer::timeout, this, &SideNotices::lookForChanges);
    timer->start(std::chrono::seconds(2));
    // Queued, because the menu of runs is rebuilt and this may be called from one of its actions.
    connect(&document, &Document::sidesChanged, this, &SideNotices::refresh, Qt::QueuedConnection);
}

void SideNotices::refresh()
{
    const Opened& opened = m_document.opened(m_side);
    if (std::exchange(m_watched, opened.stamp) != opened.stamp) {
        m_stampJob.cancel();
        m_noticed = opened.stamp;
        m_changed->hide();
    }
    if (std::exchange(m_shown, opened.checkpoint) != opened.checkpoint) {
        showFaults();
    }
    fillRunMenu(m_document.runsOnOffer(m_side));
    if (const QString failure = m_document.failure(m_side); failure.isEmpty()) {
        m_failure->hide();
    } else {
        const QString rest = m_shown ? tr("\n%1 is still open.").arg(fileTitle(m_shown->path())) : QString();
        m_failure->offer(tr("The %1 did not open. %2").arg(nameOf(m_side), failure) + rest,
                         {{tr("Dismiss"), [this] { m_document.dismissFailure(m_side); }}});
    }
}

void SideNotices::showFaults()
{
    if (!m_shown || m_shown->contents().faults.empty()) {
        return m_faults->hide();
    }
    const std::vector<std::string>& faults = m_shown->contents().faults;
    const QString more =
        faults.size() > 1 ? tr(" The notes under To do have %1 more.").arg(faults.size() - 1) : QString();
    m_faults->offer(tr("The %1 is not whole: %2.").arg(nameOf(m_side), shown(faults[0])) + more, {{tr("Dismiss")}});
}

void SideNotices::lookForChanges()
{
    if (!m_watched || m_watched != m_document.opened(m_side).stamp || m_stampJob.isRunning()) {
        return;
    }
    m_stampJob.start([checkpoint = m_document.opened(m_side).checkpoint] { return stampOf(*checkpoint); },
                     [this](size_t stamp) {
                         if (std::exchange(m_noticed, stamp) != stamp) {
                             m_document.noteChange(m_side);
                             m_changed->offer(tr("The %1 has changed on disk.").arg(nameOf(m_side)),
                                              {{tr("Reload"), [this] { m_document.reload(m_side); }}, {tr("Ignore")}});
                         }
                     },
                     [](const std::exception& /*error*/) {});
}

void SideNotices::fillRunMenu(const QStringList& runs)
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

} // namespace ckptscope::gui
