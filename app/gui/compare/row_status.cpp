#include "app/gui/compare/row_status.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"

#include <QPainter>

namespace ckptscope::gui {

RowStatus rowStatus(StatusSet statuses, RowMarks marks, bool isJudged)
{
    if (marks.has(Mark::Damaged)) {
        return {damageSymbol.toString(), QObject::tr("damaged"), theme().bad, true};
    }
    if (statuses.empty()) {
        return {};
    }
    const Status worst = statuses.worst();
    RowStatus status{shown(namesOf(worst).symbol), shown(namesOf(worst).label), theme().colourOf(worst),
                     isProblem(worst), statuses.onlyProblems()};
    if (worst != Status::Matched) {
        return status;
    }
    if (marks.has(Mark::Doubted)) {
        return {"?", marks.evidence == Evidence::None ? QObject::tr("shape unknown") : QObject::tr("in doubt"),
                theme().surplus, true};
    }
    const Evidence evidence = isJudged ? marks.evidence : std::min(marks.evidence, Evidence::Names);
    const std::array words{QObject::tr("by name"), QObject::tr("by name and shape"), QObject::tr("by values"),
                           QObject::tr("by outputs")};
    status.words = words.at(static_cast<size_t>(evidence));
    status.colour = evidence >= Evidence::Values ? theme().good : status.colour;
    return status;
}

void paintArrow(QPainter& painter, QPointF centre, bool isOpen)
{
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.translate(centre);
    painter.rotate(isOpen ? 90 : 0);
    painter.setPen(Qt::NoPen);
    painter.setBrush(theme().muted);
    painter.drawPolygon(QPolygonF({{-2.5, -4}, {3.5, 0}, {-2.5, 4}}));
    painter.restore();
}

QString outlookText(Outlook outlook)
{
    const std::array words{QString(), QObject::tr("would change"), QObject::tr("would load"),
                           QObject::tr("would be excluded"), QObject::tr("would stop loading")};
    return words.at(static_cast<size_t>(outlook));
}

void paintOutlook(QPainter& painter, const QRect& line)
{
    painter.fillRect(line, theme().card);
    painter.fillRect(line, QBrush(theme().tint(theme().accent, 0.3), Qt::BDiagPattern));
}

} // namespace ckptscope::gui
