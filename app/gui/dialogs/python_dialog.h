#pragma once

#include "app/gui/common/background.h"
#include "core/model/python_model.h"

#include <QDialog>

class QCheckBox;
class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QProgressBar;
class QPushButton;

namespace ckptscope::gui {

/// Asks how to build the model, and runs the user's Python to describe it.
class PythonDialog : public QDialog {
    Q_OBJECT

public:
    explicit PythonDialog(QWidget* parent);
    ~PythonDialog() override;

    /// While Python runs, this stops it instead of closing.
    void reject() override;

signals:
    void described(const std::filesystem::path& file);

protected:
    void showEvent(QShowEvent* event) override;

private:
    QWidget* createForm();
    void suggestOutput();
    void run();
    void setRunning(bool running);
    void showFailure(const std::exception& error);

    QLineEdit* m_target;
    QLineEdit* m_class;
    QLineEdit* m_arguments;
    QLineEdit* m_interpreter;
    QLineEdit* m_folder;
    QCheckBox* m_values;
    QLineEdit* m_output;
    QWidget* m_form;
    QLabel* m_problem;
    QPlainTextEdit* m_traceback;
    QProgressBar* m_progress;
    QPushButton* m_run = nullptr;
    std::stop_source m_stop;
    LatestJob m_job;
};

} // namespace ckptscope::gui
