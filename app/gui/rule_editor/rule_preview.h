#pragma once

#include "app/gui/common/background.h"
#include "core/remap/plan.h"

#include <QFrame>

class QLabel;
class QTreeWidget;

namespace ckptscope::gui {

/// What one rule would do, key by key, worked out off the GUI thread.
class RulePreview : public QFrame {
    Q_OBJECT

public:
    RulePreview();

    /// `rules` would take the place of the plan's.
    void showRule(const PlanPtr& plan, Rules rules, size_t index);
    void showError(const QString& text);

private:
    struct Content;
    static Content contentOf(const Plan& before, const Rules& rules, size_t index);
    void display(const Content& content);

    QLabel* m_summary;
    QLabel* m_problem;
    QTreeWidget* m_table;
    LatestJob m_job;
};

} // namespace ckptscope::gui
