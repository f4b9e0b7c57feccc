#pragma once

#include "app/gui/panels/on_demand_panel.h"

class QLabel;
class QTreeWidget;

namespace ckptscope::gui {

/// The arguments, configs and hyperparameters in which the two sides differ.
class MetadataDiff : public OnDemandPanel {
    Q_OBJECT

public:
    explicit MetadataDiff(Document& document);

private:
    void reload(const PerSide<CheckpointPtr>& sides, LatestJob& job) override;

    QLabel* m_status;
    QTreeWidget* m_list;
};

} // namespace ckptscope::gui
