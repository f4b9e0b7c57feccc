#pragma once

#include "app/gui/document/document.h"
#include "core/text/json.h"

#include <QDialog>

class QComboBox;
class QFormLayout;
class QLabel;
class QLineEdit;
class QPushButton;
class QStringListModel;

namespace ckptscope::gui {

class RuleField;
class RulePreview;

/// Edits one rule, and shows what it would do while it is typed.
class RuleDialog : public QDialog {
    Q_OBJECT

public:
    static void edit(Document& document, size_t index, QWidget* parent);
    /// Offers to insert rules at `index`, one of which can be changed. That one need not be valid yet.
    static void add(Document& document, size_t index, const Rules& rules, QWidget* parent, size_t edited = 0);

    void accept() override;

private:
    /// `rules` are all that the document will have.
    RuleDialog(Document& document, Rules rules, size_t index, QWidget* parent);

    void addSourceChoice();
    void showForm(const Json& values);
    void changeKind();
    void loadCompletions();
    Json values() const;
    /// Throws an Error if the form does not hold a valid rule.
    Rules editedRules() const;
    void refresh();

    Document& m_document;
    Rules m_rules;
    size_t m_index;
    QFormLayout* m_form;
    QComboBox* m_kind;
    std::vector<std::pair<std::string, RuleField*>> m_fields;
    /// Null unless a source comes above the rule.
    QComboBox* m_source = nullptr;
    QLineEdit* m_note;
    QLabel* m_help;
    QLabel* m_companions;
    RulePreview* m_preview;
    QPushButton* m_ok = nullptr;
    PerSide<QStringListModel*> m_completions;
    LatestJob m_completionJob;
};

} // namespace ckptscope::gui
