#include "app/gui/values/damage_check.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "core/text/wording.h"

#include <QBoxLayout>
#include <QPushButton>

namespace ckptscope::gui {

DamageCheck::DamageCheck(Document& document)
    : m_document(document),
      m_run{new QPushButton(tr("Check for damage")), new QPushButton(tr("Check the model"))},
      m_stop(new QPushButton(tr("Stop"))),
      m_status(messageLabel("muted"))
{
    m_status->setAccessibleName(tr("Result of the check"));
    auto* row = new QHBoxLayout;
    for (const Side side : bothSides) {
        m_run[side]->setToolTip(
            tr("Reads every byte of the %1: files, zip CRCs, NaN and Inf, and master weights against their copies")
                .arg(nameOf(side)));
        connect(m_run[side], &QPushButton::clicked, this, [this, side] { start(side); });
        row->addWidget(m_run[side]);
    }
    row->addWidget(m_stop);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 2, 0);
    layout->addWidget(m_status);
    layout->addLayout(row);

    connect(m_stop, &QPushButton::clicked, this, [this] {
        m_job.cancel();
        refresh();
    });
    connect(&document, &Document::adviceChanged, this, &DamageCheck::refresh);
    refresh();
}

void DamageCheck::start()
{
    const CheckpointPtr& checkpoint = m_document.opened(Side::Checkpoint).checkpoint;
    start(checkpoint && checkpoint->hasValues() ? Side::Checkpoint : Side::Model);
}

void DamageCheck::start(Side side)
{
    m_checking = m_document.opened(side).checkpoint;
    m_failure.clear();
    m_job.start(
        [checkpoint = m_checking](const Work& work) { return checkHealth(*checkpoint, work); },
        [this](const Health& health) { m_document.noteHealth(m_checking, health); },
        [this](const std::exception& error) {
            m_failure = "⚠ " + failureText(error);
            refresh();
        },
        [this](double share) { showMessage(m_status, tr("Checking… %1%").arg(static_cast<int>(share * 100))); });
    refresh();
}

void DamageCheck::refresh()
{
    if (std::ranges::none_of(bothSides,
                             [this](Side side) { return m_document.opened(side).checkpoint == m_checking; })) {
        m_job.cancel();
        m_checking.reset();
        m_failure.clear();
    }
    QStringList results{m_failure};
    for (const Side side : bothSides) {
        const CheckpointPtr& checkpoint = m_document.opened(side).checkpoint;
        m_run[side]->setVisible(checkpoint && checkpoint->hasValues() && !m_job.isRunning());
        if (const auto& health = m_document.advice()->examined.health[side]) {
            results << tr("%1 in the %2. %3.")
                           .arg(health->problems() == 0 ? tr("✓ No damage")
                                                        : "✗ " + shown(counted(health->problems(), "problem")),
                                nameOf(side), shown(health->coverage()));
        }
    }
    results.removeAll("");
    m_stop->setVisible(m_job.isRunning());
    showMessage(m_status, m_job.isRunning() ? tr("Checking…") : results.join('\n'));
}

} // namespace ckptscope::gui
