#pragma once

#include "app/gui/common/value_job.h"
#include "app/gui/document/document.h"

#include <QWidget>

class QLabel;
class QPushButton;

namespace ckptscope::gui {

/// Runs the check for damage on either side, and hands what it finds to the document.
class DamageCheck : public QWidget {
    Q_OBJECT

public:
    explicit DamageCheck(Document& document);

    /// Of the checkpoint if it has values, and else of the model.
    void start();

private:
    void start(Side side);
    void refresh();

    Document& m_document;
    PerSide<QPushButton*> m_run;
    QPushButton* m_stop;
    QLabel* m_status;
    CheckpointPtr m_checking;
    QString m_failure;
    ValueJob m_job;
};

} // namespace ckptscope::gui
