#pragma once

#include "app/gui/document/marks.h"
#include "app/gui/document/preview.h"

#include <QColor>
#include <QRect>

class QPainter;

namespace ckptscope::gui {

/// The one sign that a row gets, in whichever view.
struct RowStatus {
    /// Empty if there is nothing to compare with.
    QString symbol{};
    QString words{};
    QColor colour{};
    bool needsAttention = false;
    /// Whether that goes for all its keys, so that the whole row is tinted.
    bool isTinted = false;
};

constexpr QStringView damageSymbol = u"✗";

/// Green only if the marks are `judged` for the present rules, and say that values or outputs prove it.
RowStatus rowStatus(StatusSet statuses, RowMarks marks, bool isJudged);

/// The triangle before a scope.
void paintArrow(QPainter& painter, QPointF centre, bool isOpen);

/// "would load"; empty if nothing would change.
QString outlookText(Outlook outlook);

/// Stripes over a row that a preview would change, which no result ever has.
void paintOutlook(QPainter& painter, const QRect& line);

} // namespace ckptscope::gui
