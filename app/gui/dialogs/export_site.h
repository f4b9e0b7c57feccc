#pragma once

#include "core/translate/host_export.h"

#include <QVariantMap>
#include <QWidget>

class QComboBox;
class QLineEdit;
class QSpinBox;

namespace ckptscope::gui {

/// Where the export of a checkpoint on an ssh host runs: here, there, or through that host's Slurm.
class ExportSite : public QWidget {
    Q_OBJECT

public:
    explicit ExportSite(const QString& host);

    /// Less its command. Unset for this machine.
    std::optional<HostExport> request() const;
    QVariantMap choices() const;
    void restore(const QVariantMap& choices);

signals:
    /// Between this machine and the host, whose paths differ.
    void moved();

private:
    void follow();

    QString m_host;
    QComboBox* m_site;
    QSpinBox* m_tasks;
    QLineEdit* m_sbatch;
    bool m_isOnHost = false;
};

} // namespace ckptscope::gui
