#pragma once

#include "app/gui/compare/key_view.h"
#include "app/gui/compare/pointing/offer.h"
#include "app/gui/document/document.h"

#include <QTimer>

namespace ckptscope::gui {

class MappingBar;
class PreviewCard;

/// Makes rules from pointing: a drag from one side to the other, a mark on one and a pick on the other, or several
/// rows selected on one and a single row on the other.
class Pointer : public QObject {
    Q_OBJECT

public:
    Pointer(Document& document, const QList<KeyView*>& views, MappingBar* bar, QWidget* area);

    /// The one of those views that is shown.
    void setView(KeyView* view);
    /// Marks the current row, or maps to it if one on the other side is marked.
    void mark();
    bool isPointing() const { return m_origin.has_value(); }
    bool isMarked(Side side) const { return m_origin == side && !m_dragging; }
    /// "Split" or "Join" if the selected rows make a group, else empty.
    QString groupVerb() const;
    /// Acts on what is pointed at, or else on that group.
    void confirm();
    /// Call when the view shows a new comparison.
    void refresh();

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void connectView(KeyView* view);
    void begin(const Picked& origin, bool dragging);
    void dragTo(QPoint position);
    void pointAt(const Picked& picked);
    void cancel();
    void clearGroup();
    PerSide<std::vector<Picked>> picks() const;
    void requestOffer(LatestJob& job, const PlanPtr& base, const OfferRequest& request,
                      const std::function<void(const Offer&)>& done);
    void showPreview();
    void apply(const Offer& offer, std::optional<Reach> reach);
    void showIdle();

    Document& m_document;
    KeyView* m_view;
    MappingBar* m_bar;
    PreviewCard* m_card;

    std::optional<Side> m_origin;
    PerSide<Picked> m_ends;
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
