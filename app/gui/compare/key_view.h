#pragma once

#include "app/gui/compare/row_layout.h"
#include "app/gui/compare/row_status.h"
#include "app/gui/document/preview.h"

#include <QWidget>

namespace ckptscope::gui {

/// What a view of the keys shows.
struct Shown {
    ComparisonPtr comparison = compare({}, {});
    KeyFilter filter{};
    /// Otherwise the filter's marks are of earlier rules, and vouch for nothing.
    bool isJudged = false;
    bool foldsLayers = true;

    RowStatus statusOf(Side side, int row) const
    {
        return rowStatus(comparison->rows[side][row].statuses, filter.marks->at(side, row), isJudged);
    }
    /// Whether the same rows are in the same places.
    bool laysOutAs(const Shown& other) const
    {
        return comparison == other.comparison && filter.asksTheSame(other.filter) && foldsLayers == other.foldsLayers &&
               filter.marks == other.filter.marks;
    }
};

enum class Stop {
    /// Also what is in doubt, or damaged.
    Problem,
    /// Also what is excluded, and what a rule has fixed.
    Difference,
};

/// A way to show the keys of both sides, in which they can be selected and pointed at. Rows are those of each side's
/// KeyTree, and positions are global.
class KeyView : public QWidget {
    Q_OBJECT

public:
    virtual void setShown(const Shown& shown) = 0;
    /// It may be null.
    virtual void setPreview(const PreviewPtr& preview) = 0;
    /// The widgets that take the keys.
    virtual QList<QWidget*> lists() const = 0;
    /// Of the shown rows of one side.
    virtual const RowLayout& layoutOf(Side side) const = 0;

    /// The row at the cursor.
    virtual Picked current() const = 0;
    /// Where that is, for a card or a menu.
    virtual QPoint currentPosition() const = 0;
    /// In the order in which they were selected.
    virtual std::vector<Picked> selection(Side side) const = 0;
    virtual size_t selectedCount(Side side) const = 0;
    virtual bool shows(Side side, int row) const = 0;
    /// Reveals and selects it. The top selects nothing.
    virtual void goTo(Side side, int row) = 0;
    virtual void scrollToCurrent() = 0;
    virtual void focusSide(Side side) = 0;
    /// Leaves one of these two selected, and scrolls nothing.
    virtual void settleOn(PerSide<int> rows) = 0;

    /// Unset where the current row is in no fold; otherwise whether its layers are shown singly.
    virtual std::optional<bool> isUnfolded() const = 0;
    virtual void toggleFold() = 0;

    virtual Picked dragged() const = 0;
    virtual int rowAt(Side side, QPoint position) const = 0;
    virtual Picked pickAt(Side side, QPoint position) const = 0;
    virtual void openAt(Side side, QPoint position) = 0;
    /// Only if the position is beyond the first or the last row, so that those hold still under the pointer.
    virtual void scrollTowards(Side side, QPoint position) = 0;
    /// The two ends of a mapping in the making, of which one may be none; unset when it is over.
    virtual void setPointing(std::optional<PerSide<int>> rows, std::optional<QPoint> dragPosition) = 0;

    /// The shown key that follows the current row, or precedes it. It goes through the model's keys, then through
    /// those of the checkpoint that feed none, and then around again.
    std::optional<std::pair<Side, int>> nextStop(Stop stop, bool backwards) const;

signals:
    void currentChanged();
    void selectionChanged();
    /// The drag is the view's own and not a QDrag, which could not draw a connector or a live preview.
    void dragMoved(QPoint position);
    void dragEnded();
    void menuWanted(QPoint position);
    /// By a double click on a key.
    void activated();

protected:
    Shown m_shown;
};

/// What to say in the place of a side that shows no rows.
QString whyNoRows(const Comparison& comparison, Side side);

/// How far to scroll for a pointer above or below a list; 0 if it is in the list, or beside it.
int overshoot(const QWidget& viewport, QPoint globalPosition);

} // namespace ckptscope::gui
