#pragma once

#include "app/gui/document/picked.h"

#include <QWidget>

namespace ckptscope::gui {

class ElidedLabel;
class HeatmapView;

/// A small histogram, heatmap and summary of the selected key. It hides while there are no values.
class TensorPreview : public QWidget {
    Q_OBJECT

public:
    TensorPreview();

    void setPicked(const Picked& picked);

signals:
    void inspectionWanted();

private:
    Tensor m_shown;
    ElidedLabel* m_source;
    HeatmapView* m_heatmap;
};

} // namespace ckptscope::gui
