#pragma once

#include "app/gui/document/marks.h"
#include "core/export/verdict/verdict.h"
#include "core/learn/advice.h"

#include <QString>

namespace ckptscope::gui {

/// The diagnosis of a comparison, without the questions that are decided or proven, and its verdict.
struct Advice {
    ComparisonPtr comparison{};
    Diagnosis diagnosis{};
    QString failure{};
    /// Empty without a plan.
    Verdict verdict{};
    /// Its findings are among those of the diagnosis.
    ValueFindings values{};
    Examined examined{};
    /// Never null.
    MarksPtr marks = std::make_shared<Marks>();
};

using AdvicePtr = std::shared_ptr<const Advice>;

/// Both throw Cancelled on a stop.
AdvicePtr adviceByNames(const ComparisonPtr& comparison, const Decisions& decisions, const Examined& examined,
                        const std::stop_token& stop);
/// Null if values add nothing.
AdvicePtr adviceByValues(const Advice& byNames, const Decisions& decisions, const std::stop_token& stop);

} // namespace ckptscope::gui
