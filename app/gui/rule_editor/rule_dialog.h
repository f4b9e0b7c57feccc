#pragma once

#include "app/gui/document/document.h"

#include <QDialog>

class QCheckBox;
class QComboBox;
class QFormLayout;
class QLabel;
class QLineEdit;
class QPushButton;

namespace ckptscope::gui {

/// Edits one rule, and shows what it would do while it is typed.
class RuleDialog : public QDialog {
    Q_OBJECT

public:
    /// An `index` past the last rule adds one.
    RuleDialog(Document& document, int index, QWidget* parent);

    void accept() override;

private:
    void load(const Rule& rule);
    /// Throws an Error if the form does not hold a valid rule.
    Rules editedRules() const;
    void refresh();

    Document& m_document;
    size_t m_index;
    QFormLayout* m_form;
    QComboBox* m_kind;
    QLineEdit* m_from;
    QLineEdit* m_to;
    QComboBox* m_syntax;
    QCheckBox* m_replace;
    QCheckBox* m_original;
    QLineEdit* m_note;
    QLabel* m_help;
    QLabel* m_error;
    QLabel* m_preview;
    QPushButton* m_ok = nullptr;
    LatestJob m_previewJob;
};

} // namespace ckptscope::gui
