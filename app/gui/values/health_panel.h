#pragma once

#include "app/gui/common/value_job.h"
#include "app/gui/document/document.h"
#include "core/values/health.h"

#include <QWidget>

class QPushButton;
class QTreeWidget;

namespace ckptscope::gui {

class ElidedLabel;

/// Runs the health check on one side, and lists what it finds.
class HealthPanel : public QWidget {
    Q_OBJECT

public:
    explicit HealthPanel(Document& document);

    void start(Side side);

signals:
    void rowChosen(Side side, int row);

private:
    void refresh();
    void clear(const QString& status);
    void showHealth();
    void goTo(int entry);

    Document& m_document;
    Side m_side = Side::Checkpoint;
    CheckpointPtr m_checked;
    std::optional<Health> m_health;
    PerSide<QPushButton*> m_run;
    QPushButton* m_stop;
    ElidedLabel* m_status;
    QTreeWidget* m_list;
    ValueJob m_job;
};

} // namespace ckptscope::gui
