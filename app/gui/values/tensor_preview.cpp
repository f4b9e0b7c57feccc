#include "app/gui/values/tensor_preview.h"

#include "app/gui/common/widgets.h"
#include "app/gui/values/heatmap_view.h"
#include "app/gui/values/histogram.h"
#include "app/gui/values/statistics_label.h"

#include <QGridLayout>

namespace ckptscope::gui {

TensorPreview::TensorPreview() : m_source(new ElidedLabel("muted")), m_heatmap(new HeatmapView(tr("Small heatmap")))
{
    auto* layout = new QGridLayout(this);
    layout->setContentsMargins(4, 0, 4, 2);
    layout->setVerticalSpacing(3);
    layout->addWidget(m_source, 0, 0, 1, 2);
    layout->addWidget(histogramOf(m_heatmap->surveyor()), 1, 0);
    layout->addWidget(m_heatmap, 1, 1);
    layout->addWidget(new StatisticsLabel(m_heatmap->surveyor(), false), 2, 0, 1, 2);
    layout->setRowStretch(1, 1);
    connect(m_heatmap, &HeatmapView::elementChosen, this, &TensorPreview::inspectionWanted);
    hide();
}

void TensorPreview::setPicked(const Picked& picked)
{
    const std::vector<Subject> subjects = picked.subjects();
    const Tensor tensor = subjects.empty() ? nullptr : subjects[0].tensor;
    const bool isBorrowed = tensor && tensor != picked.comparison->weight(picked.side, picked.row).tensor;
    m_source->setFullText(isBorrowed ? tr("Values: %1").arg(subjects[0].role.toLower()) : QString());
    m_source->setVisible(isBorrowed);
    setVisible(tensor != nullptr);
    if (std::exchange(m_shown, tensor) != tensor) {
        m_heatmap->setTensor(tensor, true);
    }
}

} // namespace ckptscope::gui
