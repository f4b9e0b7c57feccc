#include "app/gui/values/statistics_label.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/values/surveyor.h"
#include "core/remap/report.h"
#include "core/values/numbers.h"

#include <QBoxLayout>

namespace ckptscope::gui {

StatisticsLabel::StatisticsLabel(const Surveyor* surveyor, bool isTall)
    : m_surveyor(surveyor), m_isTall(isTall), m_numbers(messageLabel("")), m_verdict(messageLabel("muted"))
{
    m_numbers->setAccessibleName(tr("Statistics"));
    m_numbers->setFont(isTall ? keyFont() : smallFont());
    m_verdict->setFont(isTall ? font() : smallFont());
    m_verdict->setAccessibleName(tr("NaN, Inf and zeros"));
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->setSpacing(isTall ? 2 : 0);
    // Always as tall, so that the plots hold still while the selection moves.
    m_numbers->setMinimumHeight(m_numbers->fontMetrics().lineSpacing() * (isTall ? 4 : 1));
    for (QLabel* label : {m_numbers, m_verdict}) {
        layout->addWidget(label);
        label->show();
    }
    connect(surveyor, &Surveyor::changed, this, &StatisticsLabel::refresh);
}

void StatisticsLabel::refresh()
{
    const Statistics& statistics = m_surveyor->survey().statistics;
    const auto number = [](double value) { return std::isnan(value) ? tr("none") : shown(numberText(value)); };
    const QStringList lines{tr("mean  ") + number(statistics.mean()), tr("std   ") + number(statistics.deviation()),
                            tr("range %1 … %2").arg(number(statistics.least()), number(statistics.most())),
                            tr("norm  ") + number(statistics.norm())};
    m_numbers->setText(statistics.finite() == 0 ? QString()
                       : m_isTall               ? lines.join('\n')
                                                : lines.first(2).join(" · ").simplified());

    const kernels::Census& census = statistics.census();
    const auto count = [](int64_t found) { return found == 0 ? tr("no") : QString::number(found); };
    QString verdict =
        tr("%1 NaN · %2 Inf · %3 zeros").arg(count(census.nans), count(census.infinities), count(census.zeros));
    if (census.zeros > 0) {
        verdict +=
            " (" + shown(shareText(static_cast<double>(census.zeros) / static_cast<double>(statistics.count()))) + ")";
    }
    const bool isBad = census.nonFinite() > 0 || !m_surveyor->failure().isEmpty();
    if (!m_surveyor->failure().isEmpty()) {
        verdict = m_surveyor->failure();
    } else if (m_surveyor->isRunning()) {
        verdict = statistics.count() == 0
                      ? tr("Reading…")
                      : tr("%1% read: %2").arg(static_cast<int>(m_surveyor->survey().share * 100)).arg(verdict);
    } else if (statistics.count() == 0) {
        verdict = tr("It has no elements.");
    }
    m_verdict->setText((isBad ? "⚠ " : "") + verdict);
    setTone(m_verdict, isBad ? "bad" : "muted");
}

} // namespace ckptscope::gui
