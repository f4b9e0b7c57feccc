#pragma once

#include "app/gui/panels/on_demand_panel.h"

class QLineEdit;
class QTreeWidget;
class QTreeWidgetItem;

namespace ckptscope::gui {

/// Args, configs, hyperparameters and all else that is not a weight, as a searchable tree.
class MetadataPanel : public OnDemandPanel {
    Q_OBJECT

public:
    explicit MetadataPanel(Document& document);

private:
    void reload(const PerSide<CheckpointPtr>& sides, LatestJob& job) override;
    void rebuild();
    QTreeWidgetItem* addItem(QTreeWidgetItem* parent, const Node& node, const QString& name);
    /// Items are made when their parent opens, since optimizer state can have a million entries.
    void populate(QTreeWidgetItem* item);
    void addMatches(const Node& node, const std::string& path, const QString& text);

    QLineEdit* m_search;
    QTreeWidget* m_tree;
    std::shared_ptr<const PerSide<Node>> m_metadata;
    QHash<const QTreeWidgetItem*, const Node*> m_unpopulated;
};

} // namespace ckptscope::gui
