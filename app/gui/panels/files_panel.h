#pragma once

#include "app/gui/panels/on_demand_panel.h"

class QTreeWidget;

namespace ckptscope::gui {

/// The files behind each side, with their sizes and how many weights come from each.
class FilesPanel : public OnDemandPanel {
    Q_OBJECT

public:
    explicit FilesPanel(Document& document);

private:
    void reload(const PerSide<CheckpointPtr>& sides, LatestJob& job) override;

    QTreeWidget* m_list;
};

} // namespace ckptscope::gui
