#pragma once

#include "app/gui/compare/trees/key_tree_view.h"

namespace ckptscope::gui {

class ConnectorStrip;

/// Each side's own tree, with curves between them, kept in step.
class TwoTrees : public KeyView {
    Q_OBJECT

public:
    TwoTrees();

    KeyTreeView* tree(Side side) const { return m_trees[side]; }
    /// Unset for both.
    void showOnly(std::optional<Side> side);
    void setScrollsTogether(bool isOn) { m_scrollsTogether = isOn; }

    void setShown(const Shown& shown) override;
    void setPreview(const PreviewPtr& preview) override;
    QList<QWidget*> lists() const override { return {m_trees.checkpoint, m_trees.model}; }
    const RowLayout& layoutOf(Side side) const override { return m_trees[side]->keys().layout(); }

    Picked current() const override { return active().keys().pick(active().currentRow()); }
    QPoint currentPosition() const override;
    std::vector<Picked> selection(Side side) const override;
    size_t selectedCount(Side side) const override { return m_trees[side]->pickedRows().size(); }
    bool shows(Side side, int row) const override { return m_trees[side]->keys().indexOf(row).isValid(); }
    void goTo(Side side, int row) override;
    void scrollToCurrent() override { active().scrollTo(active().currentIndex()); }
    void focusSide(Side side) override;
    void settleOn(PerSide<int> rows) override;

    std::optional<bool> isUnfolded() const override;
    void toggleFold() override { active().toggleFold(active().currentRow()); }

    Picked dragged() const override { return m_trees[m_dragged.first]->keys().pick(m_dragged.second); }
    int rowAt(Side side, QPoint position) const override { return m_trees[side]->rowAt(position); }
    Picked pickAt(Side side, QPoint position) const override
    {
        return m_trees[side]->keys().pick(rowAt(side, position));
    }
    void openAt(Side side, QPoint position) override;
    void scrollTowards(Side side, QPoint position) override;
    void setPointing(std::optional<PerSide<int>> rows, std::optional<QPoint> dragPosition) override;

private:
    KeyTreeView& active() const { return *m_trees[m_activeSide]; }
    void connectSelection(Side side);
    void connectMirroring(Side side);
    void select(Side side, int row);
    void showPartner(bool bringLevel);
    /// A row's partner, unless that is a wider scope with others to show.
    int mutualPartner(Side side, int row) const;
    void mirrorExpansion(Side side, const QModelIndex& index, bool open);

    PerSide<KeyTreeView*> m_trees;
    ConnectorStrip* m_strip;
    Side m_activeSide = Side::Checkpoint;
    std::pair<Side, int> m_dragged{Side::Checkpoint, KeyTree::none};
    bool m_scrollsTogether = true;
    bool m_isPointing = false;
    /// While one tree is being made to follow the other, so that it does not answer back.
    bool m_following = false;
};

} // namespace ckptscope::gui
