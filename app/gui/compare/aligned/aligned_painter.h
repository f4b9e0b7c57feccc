#pragma once

#include "app/gui/compare/aligned/aligned_model.h"

#include <QStyledItemDelegate>

namespace ckptscope::gui {

/// Draws the cells of the aligned tree, and knows where their parts are.
class AlignedPainter : public QStyledItemDelegate {
public:
    struct Emphasis {
        bool isSelected = false;
        /// On the line of the cursor, or on another of the same key.
        bool isBeside = false;
        bool isPointed = false;
        bool hasFocus = false;
        Outlook outlook = Outlook::Same;
    };

    AlignedPainter(const AlignedModel& model, std::function<Emphasis(const QModelIndex&)> emphasisOf, QObject* parent);

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
    /// What the whole of a cell needs.
    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;

    /// Where the name starts, after the arrow.
    int indentOf(const AlignedLine& line) const;
    /// In a cell of the middle column; empty if the line has none.
    QRect foldButton(const QRect& cell, const AlignedLine& line) const;

private:
    void paintName(QPainter& painter, const QRect& cell, const AlignedLine& line, Side side) const;
    void paintHow(QPainter& painter, const QRect& cell, const AlignedLine& line, const RowStatus& how,
                  Outlook outlook) const;

    const AlignedModel& m_model;
    std::function<Emphasis(const QModelIndex&)> m_emphasisOf;
    QFont m_keyFont;
    int m_rowHeight;
};

} // namespace ckptscope::gui
