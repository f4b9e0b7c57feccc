#include "app/gui/dialogs/export_site.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>
#include <QSpinBox>

namespace ckptscope::gui {
namespace {

enum SiteRow { ThisMachine, OnTheHost, ThroughSlurm };

} // namespace

ExportSite::ExportSite(const QString& host)
    : m_host(host), m_site(new QComboBox), m_tasks(new QSpinBox), m_sbatch(new QLineEdit)
{
    m_site->addItems({tr("This machine, which fetches the weights"), tr("%1, where the weights stay").arg(host),
                      tr("Slurm on %1").arg(host)});
    m_site->setAccessibleName(tr("Run on"));
    m_tasks->setRange(1, 1000);
    m_tasks->setValue(8);
    m_tasks->setSuffix(tr(" tasks"));
    m_tasks->setAccessibleName(tr("Slurm tasks"));
    m_sbatch->setPlaceholderText(tr("Options for sbatch, like -p cpu -c 8"));
    m_sbatch->setAccessibleName(tr("Options for sbatch"));
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(0, 0, 0, 0);
    row->addWidget(m_site, 1);
    row->addWidget(m_tasks);
    row->addWidget(m_sbatch, 2);
    setFocusPolicy(m_site->focusPolicy()); // or its label's key does nothing
    setFocusProxy(m_site);
    connect(m_site, &QComboBox::currentIndexChanged, this, &ExportSite::follow);
    follow();
}

void ExportSite::follow()
{
    m_tasks->setVisible(m_site->currentIndex() == ThroughSlurm);
    m_sbatch->setVisible(m_site->currentIndex() == ThroughSlurm);
    if (const bool isOnHost = m_site->currentIndex() != ThisMachine; std::exchange(m_isOnHost, isOnHost) != isOnHost) {
        emit moved();
    }
}

std::optional<HostExport> ExportSite::request() const
{
    if (m_site->currentIndex() == ThroughSlurm) {
        return HostExport{.slurmTasks = m_tasks->value(), .sbatch = m_sbatch->text().toStdString()};
    }
    return m_site->currentIndex() == OnTheHost ? std::optional(HostExport()) : std::nullopt;
}

QVariantMap ExportSite::choices() const
{
    return {
        {"host", m_host}, {"site", m_site->currentIndex()}, {"tasks", m_tasks->value()}, {"sbatch", m_sbatch->text()}};
}

void ExportSite::restore(const QVariantMap& choices)
{
    if (choices["host"] == m_host) {
        m_site->setCurrentIndex(std::clamp<int>(choices["site"].toInt(), ThisMachine, ThroughSlurm));
        m_tasks->setValue(choices["tasks"].toInt());
        m_sbatch->setText(choices["sbatch"].toString());
    }
}

} // namespace ckptscope::gui
