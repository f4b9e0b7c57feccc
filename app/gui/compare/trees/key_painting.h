#pragma once

#include "app/gui/compare/row_status.h"

#include <QHeaderView>
#include <QStyledItemDelegate>

class QTreeView;

namespace ckptscope::gui {

class KeyTreeModel;

struct RowEmphasis {
    bool isSelected = false;
    bool isPartner = false;
    bool isPointed = false;
    bool hasFocus = false;
    bool isPreviewed = false;
};

/// What lies behind a row's cells, and its status in the gutter.
void paintBackdrop(QPainter& painter, const QRect& line, const RowStatus& status, RowEmphasis emphasis);

/// Makes the columns beside the names as wide as a sample of their texts.
void fitColumns(QTreeView& view, const KeyTreeModel& keys);

/// Draws the cells' text.
class KeyDelegate : public QStyledItemDelegate {
public:
    KeyDelegate(const KeyTreeModel& model, QObject* parent);

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;

    /// The button after a row's name that shows its layers singly or folds them; empty if it has none.
    QRect foldButton(const QRect& cell, int row) const;
    int rowHeight() const { return m_rowHeight; }

private:
    QString foldText(int row) const;

    const KeyTreeModel& m_model;
    QFont m_keyFont;
    int m_rowHeight;
};

/// Column titles, with a gap below them on demand. A view cannot scroll above its first row, so the gap is what
/// lets a row near the top be brought level with its partner.
class GapHeader : public QHeaderView {
public:
    GapHeader(int titleHeight, QWidget* parent);

    int gap() const { return m_gap; }
    void setGap(int gap);

protected:
    void paintSection(QPainter* painter, const QRect& rect, int section) const override;

private:
    int m_titleHeight;
    int m_gap = 0;
};

} // namespace ckptscope::gui
