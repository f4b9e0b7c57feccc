#pragma once

#include "app/gui/document/document.h"
#include "core/export/export.h"

#include <QDialog>
#include <QTimer>

#include <atomic>

class QLabel;
class QLineEdit;
class QProgressBar;
class QPushButton;

namespace ckptscope::gui {

class ExportForm;
class ExportSummary;

/// Shows what an export would write and what is unresolved, then runs it with progress and cancel.
class ExportDialog : public QDialog {
    Q_OBJECT

public:
    /// Of the document's plan as it is now. The verdict on that may still be on its way.
    ExportDialog(Document& document, QWidget* parent);
    ~ExportDialog() override;

    ExportForm* form() const { return m_form; }
    /// While writing, this cancels instead of closing.
    void reject() override;

private:
    /// A dry run that lets gaps, doubts and an existing output pass, so that there is a size to show.
    struct Draft {
        std::shared_ptr<const ExportJob> job;
        bool outputExists = false;
        bool mayResume = false;
    };

    void createLayout(QWidget* buttons);
    /// Returns whether the verdict may have changed.
    bool takeAdvice();
    void followAdvice();
    void prepareSoon();
    void prepare();
    void copyCommand();
    void showDraft(const Draft& draft);
    void showRefusal(const std::exception& error);
    void write();
    void showResult(const ExportResult& result);
    void setWriting(bool writing);

    Document& m_document;
    PlanPtr m_plan;
    /// Must never be replaced by the output.
    std::vector<std::filesystem::path> m_otherInputs;
    Decisions m_decisions;
    Observations m_observations;
    /// Those of the window, for an export that is refused before it has a verdict of its own.
    Doubts m_doubts;
    bool m_isSettled = false;
    ExportForm* m_form;
    QLabel* m_verdict;
    QLabel* m_headline;
    ExportSummary* m_summary;
    QLineEdit* m_python;
    QLabel* m_problem;
    QProgressBar* m_progress;
    QPushButton* m_export = nullptr;
    QPushButton* m_copy = nullptr;
    QPushButton* m_cancel = nullptr;

    Draft m_draft;
    std::stop_source m_stop;
    std::shared_ptr<std::atomic<int>> m_permille;
    QTimer m_progressTimer;
    QTimer m_typingPause;
    LatestJob m_prepareJob;
    LatestJob m_writeJob;
};

} // namespace ckptscope::gui
