#pragma once

#include "app/gui/compare/trees/key_tree_view.h"

namespace ckptscope::gui {

/// The curves between the two trees.
class ConnectorStrip : public QWidget {
public:
    explicit ConnectorStrip(const PerSide<KeyTreeView*>& views);

    /// Call when the comparison has changed.
    void invalidate();
    /// Draws the links of this row stronger, even if they lead off screen.
    void emphasise(Side side, int row);
    /// The dashed curve of a mapping that is being made. While one end has no row, it follows `looseY`.
    void setPending(std::optional<PerSide<int>> rows, int looseY = 0);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    struct Connector {
        PerSide<int> lines;
        Status status;
    };

    const std::vector<Connector>& connectors();
    void paintConnector(QPainter& painter, const Connector& connector) const;
    int yOf(Side side, int line) const;
    void paintCurve(QPainter& painter, PerSide<int> ys) const;

    PerSide<KeyTreeView*> m_views;
    std::optional<std::vector<Connector>> m_connectors;
    Side m_emphasisedSide = Side::Checkpoint;
    int m_emphasisedRow = KeyTree::none;
    std::optional<PerSide<int>> m_pending;
    int m_looseY = 0;
};

} // namespace ckptscope::gui
