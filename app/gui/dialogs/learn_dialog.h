#pragma once

#include "app/gui/common/value_job.h"
#include "app/gui/document/document.h"
#include "core/learn/learn.h"

#include <QDialog>

class QCheckBox;
class QLabel;
class QLineEdit;
class QProgressBar;
class QPushButton;
class QTreeWidget;

namespace ckptscope::gui {

/// Asks for one model in two layouts, learns the rules between them, and shows what stands behind each key.
class LearnDialog : public QDialog {
    Q_OBJECT

public:
    LearnDialog(Document& document, QWidget* parent);

    /// While it learns, this stops it instead of closing.
    void reject() override;

private:
    QWidget* createForm();
    void learn();
    void present(std::shared_ptr<const Lesson> lesson);
    void refresh();

    Document& m_document;
    QLineEdit* m_from;
    QLineEdit* m_to;
    QCheckBox* m_thorough;
    QWidget* m_form;
    QLabel* m_outcome;
    QTreeWidget* m_keys;
    QProgressBar* m_progress;
    QPushButton* m_go = nullptr;
    /// Null until rules have been learnt from the files that the form names.
    std::shared_ptr<const Lesson> m_lesson;
    ValueJob m_job;
};

} // namespace ckptscope::gui
