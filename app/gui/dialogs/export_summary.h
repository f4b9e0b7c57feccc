#pragma once

#include "core/export/export.h"
#include "core/export/verdict/verdict.h"

#include <QTreeWidget>

namespace ckptscope::gui {

/// What an export would write and what it would not, a line to each, with the keys folded away below.
class ExportSummary : public QTreeWidget {
public:
    ExportSummary();

    /// What matters most comes first: gaps, doubts and warnings.
    void showJob(const Plan& plan, const ExportJob& job);
    /// For an export that is refused.
    void showPlan(const Plan& plan, const Doubts& doubts);

    QSize sizeHint() const override { return {0, fontMetrics().height() * 9}; }

private:
    void addLine(const QString& text, const QColor& colour, const std::vector<std::string>& names = {});
    void addUnresolved(const Plan& plan);
    void addDoubts(const Plan& plan, const Doubts& doubts);
};

} // namespace ckptscope::gui
