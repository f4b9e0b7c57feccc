#pragma once

#include "app/gui/compare/key_tree_view.h"
#include "app/gui/compare/offer.h"
#include "app/gui/document/document.h"

#include <QTimer>

namespace ckptscope::gui {

class ConnectorStrip;
class MappingBar;
class PreviewCard;

/// Makes rules from pointing: a drag from one tree to the other, a mark in one and a pick in the other, or several
/// rows selected in one and a single row in the other.
class Pointer : public QObject {
    Q_OBJECT

public:
    Pointer(Document& document, const PerSide<KeyTreeView*>& views, ConnectorStrip* strip, MappingBar* bar,
            QWidget* area);

    /// Marks a row, or maps to it if one on the other side is marked.
    void mark(Side side, int row);
    bool isPointing() const { return m_origin.has_value(); }
    bool isMarked(Side side) const { return m_origin == side && !m_dragging; }
    /// "Split" or "Join" if the selected rows make a group, else empty.
    QString groupVerb() const;
    /// Acts on what is pointed at, or else on that group.
    void confirm();
    /// Call when the views show a new comparison.
    void refresh();

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void begin(Side side, int row, bool dragging);
    void dragTo(Side side, int row, QPoint globalPosition);
    void pointAt(int row);
    void scrollWhileDragging();
    void cancel();
    void clearGroup();

    OfferRequest request() const;
    void requestOffer(LatestJob& job, const PlanPtr& base, const OfferRequest& request,
                      const std::function<void(const Offer&)>& done);
    void showPreview();
    void apply(const Offer& offer, std::optional<Reach> reach);
    void showIdle();

    Document& m_document;
    PerSide<KeyTreeView*> m_views;
    ConnectorStrip* m_strip;
    MappingBar* m_bar;
    PreviewCard* m_card;

    std::optional<Side> m_origin;
    PerSide<int> m_rows;
    PerSide<std::shared_ptr<const KeyTree>> m_trees;
    bool m_dragging = false;
    /// After Escape, until the button is released.
    bool m_dragCancelled = false;
    QPoint m_dragPosition;
    std::optional<Offer> m_preview;

    /// The last rule made, which the bar can adjust for as long as nothing else has changed.
    std::optional<Offer> m_applied;
    Rules m_appliedRules;

    QTimer m_scrollTimer;
    QTimer m_openTimer;
    LatestJob m_previewJob;
    LatestJob m_applyJob;
};

} // namespace ckptscope::gui
