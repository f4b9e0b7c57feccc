#include "app/gui/values/tensor_preview.h"

#include "app/gui/common/widgets.h"
#include "app/gui/values/histogram.h"
#include "app/gui/values/statistics_label.h"
#include "app/gui/values/surveyor.h"

#include <QBoxLayout>

namespace ckptscope::gui {

TensorPreview::TensorPreview() : m_role(new ElidedLabel("muted")), m_surveyor(new Surveyor(this))
{
    BarPlot* histogram = histogramOf(m_surveyor);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(6, 0, 0, 0);
    layout->setSpacing(0);
    layout->addWidget(m_role);
    layout->addWidget(histogram, 1);
    layout->addWidget(new StatisticsLabel(m_surveyor, false));
    connect(histogram, &BarPlot::chosen, this, &TensorPreview::inspectionWanted);
    connect(m_surveyor, &Surveyor::changed, this, [this] {
        if (const kernels::Census census = m_surveyor->survey().statistics.census();
            !m_surveyor->isRunning() && census.nonFinite() > 0) {
            emit foundNonFinite(census.nans, census.infinities);
        }
    });
    hide();
}

void TensorPreview::setSubject(const Subject& subject)
{
    setAccessibleName(subject.role);
    m_role->setFullText(subject.role);
    setVisible(subject.tensor != nullptr);
    if (std::exchange(m_shown, subject.tensor) != subject.tensor) {
        m_surveyor->start(subject.tensor);
    }
}

} // namespace ckptscope::gui
