#pragma once

#include "app/gui/document/document.h"
#include "core/values/compare.h"

#include <QWidget>

class QMenu;

namespace ckptscope::gui {

class VerifyDialog;

/// The commands that bring rules in from elsewhere, and take them away.
class RuleCommands : public QObject {
    Q_OBJECT

public:
    RuleCommands(Document& document, QWidget* window);

    QMenu* copyMenu() const { return m_copyMenu; }
    /// To learn from an example, and to run both models.
    QList<QAction*> evidenceActions() const { return m_evidenceActions; }
    void addActionsTo(QMenu& menu);
    /// With the changes of the values, if those were compared.
    void copyFindings(std::vector<TensorChange> changes);

signals:

    void said(const QString& text);
    void failed(const QString& text);
    void rowChosen(Side side, int row);

private:
    void fillExamples(QMenu& menu);
    void append(const QString& label, const Rules& rules);
    void runBothModels();
    void pasteFunAsr();
    void mergeAdapter();
    void copyCommand();
    void copy(const QString& what, std::function<std::string(const Plan&)> translate);

    Document& m_document;
    QWidget* m_window;
    QMenu* m_copyMenu;
    QList<QAction*> m_evidenceActions;
    VerifyDialog* m_verifyDialog = nullptr;
    LatestJob m_copyJob;
    LatestJob m_adapterJob;
};

} // namespace ckptscope::gui
