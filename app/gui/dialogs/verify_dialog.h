#pragma once

#include "app/gui/document/document.h"
#include "core/verify/verification.h"

#include <QDialog>

class QCheckBox;
class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QProgressBar;
class QPushButton;

namespace ckptscope::gui {

class BarPlot;

/// Asks how to build both models, runs them, and shows where they differ. The window stays usable beside it.
class VerifyDialog : public QDialog {
    Q_OBJECT

public:
    VerifyDialog(Document& document, QWidget* parent);
    ~VerifyDialog() override;

    /// While Python runs, this stops it instead of closing.
    void reject() override;

signals:
    void rowChosen(Side side, int row);

private:
    struct ModelFields {
        QLineEdit* target = nullptr;
        QLineEdit* arguments = nullptr;
        QLineEdit* interpreter = nullptr;
    };

    QWidget* createForm();
    void run();
    void present(std::shared_ptr<const Verification> result);
    void showFailure(const std::exception& error);
    void goTo(const std::string& module);
    void refresh();

    Document& m_document;
    PerSide<ModelFields> m_models;
    QLineEdit* m_inputs = nullptr;
    QLineEdit* m_device = nullptr;
    QCheckBox* m_fix = nullptr;
    QWidget* m_form;
    QLabel* m_outcome;
    QProgressBar* m_progress;
    BarPlot* m_plot;
    QPlainTextEdit* m_report;
    QPushButton* m_run = nullptr;
    QPushButton* m_use = nullptr;
    std::shared_ptr<const Verification> m_result;
    /// What the result is about. It cannot be used once the window has moved on from that.
    CheckpointPtr m_checkpoint;
    Rules m_rules;
    std::stop_source m_stop;
    LatestJob m_job;
};

} // namespace ckptscope::gui
