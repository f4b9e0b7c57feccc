#pragma once

#include "app/gui/common/background.h"
#include "app/gui/compare/aligned/aligned_table.h"

namespace ckptscope::gui {

/// One tree for both sides: the checkpoint's keys, how they load, and the model's keys.
class AlignedView : public KeyView {
    Q_OBJECT

public:
    AlignedView();

    AlignedTable* table() const { return m_table; }
    /// Of the plan that is shown, or null.
    void setChanges(Changes changes);

    void setShown(const Shown& shown) override;
    void setPreview(const PreviewPtr& preview) override { m_table->setPreview(preview); }
    QList<QWidget*> lists() const override { return {m_table}; }
    const RowLayout& layoutOf(Side side) const override { return m_table->alignment().layout(side); }

    Picked current() const override { return pickOf(m_table->currentLine(), m_table->currentSide()); }
    QPoint currentPosition() const override;
    std::vector<Picked> selection(Side side) const override;
    size_t selectedCount(Side side) const override { return m_table->selectedLines(side).size(); }
    bool shows(Side side, int row) const override { return m_table->alignment().lineFor(side, row).has_value(); }
    void goTo(Side side, int row) override;
    void scrollToCurrent() override { m_table->scrollTo(m_table->currentIndex()); }
    void focusSide(Side side) override;
    void settleOn(PerSide<int> rows) override;

    std::optional<bool> isUnfolded() const override;
    void toggleFold() override;

    Picked dragged() const override { return pickOf(m_table->pressed().first, m_table->pressed().second); }
    int rowAt(Side side, QPoint position) const override;
    Picked pickAt(Side side, QPoint position) const override { return pickOf(m_table->lineAt(side, position), side); }
    void openAt(Side side, QPoint position) override { m_table->setOpen(m_table->lineAt(side, position), true); }
    void scrollTowards(Side side, QPoint position) override;
    void setPointing(std::optional<PerSide<int>> rows, std::optional<QPoint> dragPosition) override;

private:
    void take(const Shown& shown, std::optional<PerSide<RowLayout>> layouts = {});
    /// Shows at once what is still being laid out.
    void catchUp();
    Picked pickOf(int line, Side side) const;

    AlignedTable* m_table;
    Shown m_awaited;
    LatestJob m_layoutJob;
};

} // namespace ckptscope::gui
