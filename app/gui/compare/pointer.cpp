#include "app/gui/compare/pointer.h"

#include "app/gui/common/text.h"
#include "app/gui/compare/connector_strip.h"
#include "app/gui/compare/mapping_bar.h"
#include "app/gui/compare/preview_card.h"

#include <QKeyEvent>
#include <QScrollBar>

namespace ckptscope::gui {
namespace {

using namespace std::chrono_literals;

/// The widest of those that break the fewest keys.
const Proposal& recommended(const std::vector<Proposal>& proposals)
{
    return *std::ranges::min_element(proposals, {}, [](const Proposal& each) { return each.effect.broken; });
}

QString whyNothing(const MappingRequest& request)
{
    return request.source.isKey == request.target.isKey
               ? Pointer::tr("That is already mapped there.")
               : Pointer::tr("A key maps onto a key, and a scope onto a scope.");
}

} // namespace

Pointer::Pointer(Document& document, const PerSide<KeyTreeView*>& views, ConnectorStrip* strip, MappingBar* bar,
                 QWidget* area)
    : QObject(area), m_document(document), m_views(views), m_strip(strip), m_bar(bar), m_card(new PreviewCard(area))
{
    for (const Side side : bothSides) {
        views[side]->installEventFilter(this);
        connect(views[side], &KeyTreeView::dragMoved, this,
                [this, side](int row, QPoint at) { dragTo(side, row, at); });
        connect(views[side], &KeyTreeView::dragEnded, this, [this] {
            if (!std::exchange(m_dragCancelled, false)) {
                confirm();
            }
        });
        connect(views[side], &KeyTreeView::currentRowChanged, this, [this, side](int row) {
            if (isMarked(opposite(side))) {
                pointAt(row);
            }
        });
    }
    connect(bar, &MappingBar::confirmed, this, &Pointer::confirm);
    connect(bar, &MappingBar::cancelled, this, &Pointer::cancel);
    connect(bar, &MappingBar::adjusted, this, [this](Reach reach, bool copy, bool replace) {
        const auto [base, request, proposals] = *m_applied;
        requestOffer(m_applyJob, base, {request.source, request.target, copy, replace},
                     [this, reach](const Offer& offer) { apply(offer, reach); });
    });

    m_scrollTimer.setInterval(30ms);
    connect(&m_scrollTimer, &QTimer::timeout, this, &Pointer::scrollWhileDragging);
    m_openTimer.setInterval(1200ms);
    m_openTimer.setSingleShot(true);
    connect(&m_openTimer, &QTimer::timeout, this, [this] {
        KeyTreeView* view = m_views[opposite(*m_origin)];
        view->expand(view->keys().indexOf(m_rows[view->side()]));
    });
}

void Pointer::mark(Side side, int row)
{
    if (isMarked(opposite(side))) {
        pointAt(row);
        confirm();
    } else if (row != KeyTree::none && m_document.comparison()->hasBothSides()) {
        begin(side, row, false);
        KeyTreeView* other = m_views[opposite(side)];
        other->setFocus();
        pointAt(other->currentRow());
    }
}

void Pointer::begin(Side side, int row, bool dragging)
{
    cancel();
    m_origin = side;
    m_dragging = dragging;
    m_rows[side] = row;
    m_rows[opposite(side)] = KeyTree::none;
    m_trees = {m_document.comparison()->sides.checkpoint.tree, m_document.comparison()->sides.model.tree};
    m_views[side]->setPointedRow(row);
    if (dragging) {
        m_views[side]->viewport()->setCursor(Qt::ClosedHandCursor);
        m_scrollTimer.start();
    }
}

void Pointer::dragTo(Side side, int row, QPoint globalPosition)
{
    if (m_dragCancelled || !m_document.comparison()->hasBothSides()) {
        return;
    }
    if (!m_dragging) {
        begin(side, row, true);
    }
    m_dragPosition = globalPosition;
    pointAt(m_views[opposite(side)]->rowAt(globalPosition));
}

void Pointer::scrollWhileDragging()
{
    KeyTreeView* view = m_views[opposite(*m_origin)];
    const QRect area = view->viewport()->rect();
    const QPoint position = view->viewport()->mapFromGlobal(m_dragPosition);
    // Only beyond the edges, so that the first and last rows hold still under the cursor.
    if (position.x() >= area.left() && position.x() <= area.right()) {
        view->scrollBy((position.y() - std::clamp(position.y(), area.top(), area.bottom())) / 2);
    }
    pointAt(view->rowAt(m_dragPosition)); // the wheel may have moved the rows too
}

void Pointer::pointAt(int row)
{
    const Side side = opposite(*m_origin);
    if (row != m_rows[side]) {
        m_rows[side] = row;
        m_views[side]->setPointedRow(row);
        m_preview.reset();
        m_previewJob.cancel();
        m_openTimer.stop();
    }
    if (row != KeyTree::none && !m_preview && !m_previewJob.isRunning()) {
        requestOffer(m_previewJob, m_document.comparison()->plan, request(), [this](const Offer& offer) {
            m_preview = offer;
            showPreview();
        });
        if (m_dragging) {
            m_openTimer.start();
        }
    }
    showPreview();
}

MappingRequest Pointer::request() const
{
    const Comparison& comparison = *m_document.comparison();
    return {comparison.pointee(Side::Checkpoint, m_rows.checkpoint), comparison.pointee(Side::Model, m_rows.model)};
}

void Pointer::requestOffer(LatestJob& job, const PlanPtr& base, const MappingRequest& request,
                           const std::function<void(const Offer&)>& done)
{
    job.start([base, request] { return Offer{base, request, proposeMappings(*base, request)}; }, done,
              [this](const std::exception& error) { m_bar->showHint(shown(error.what())); });
}

void Pointer::showPreview()
{
    const KeyTreeView* view = m_views[opposite(*m_origin)];
    const int row = m_rows[view->side()];
    const bool hasEnds = m_dragging || row != KeyTree::none;
    m_strip->setPending(hasEnds ? std::optional(m_rows) : std::nullopt, m_strip->mapFromGlobal(m_dragPosition).y());

    const QString name = shown(m_document.comparison()->row(*m_origin, m_rows[*m_origin]).path);
    if (m_dragging) {
        m_bar->showHint(tr("Drop %1 on its counterpart in the %2. Esc cancels.").arg(name, nameOf(view->side())));
    } else {
        m_bar->showMarked(
            tr("%1 is marked. Pick its counterpart in the %2 and press Enter.").arg(name, nameOf(view->side())),
            row != KeyTree::none);
    }
    if (!m_preview) {
        m_card->hide();
        return;
    }
    if (m_preview->proposals.empty()) {
        m_card->setText(tr("Nothing to map"), whyNothing(m_preview->request), false);
    } else {
        const Proposal& proposal = recommended(m_preview->proposals);
        m_card->setText((m_dragging ? tr("Drop to %1") : tr("Enter to %1")).arg(ruleLine({proposal.rule})),
                        shown(describe(proposal.effect)),
                        proposal.effect.broken + proposal.effect.replaced + proposal.effect.blocked > 0);
    }
    const QWidget* area = m_card->parentWidget();
    m_card->showNear(m_dragging ? area->mapFromGlobal(m_dragPosition)
                                : area->mapFrom(area->window(), QPoint(view->rowArea().center().x() - 80,
                                                                       view->yOfLine(view->lineOf(row)))));
}

void Pointer::confirm()
{
    if (m_origin && m_rows[opposite(*m_origin)] != KeyTree::none) {
        const std::optional<Offer> preview = m_preview;
        const MappingRequest wanted = request();
        cancel();
        if (preview) {
            apply(*preview, std::nullopt);
        } else {
            requestOffer(m_applyJob, m_document.comparison()->plan, wanted,
                         [this](const Offer& offer) { apply(offer, std::nullopt); });
        }
    } else if (m_dragging) {
        cancel();
    }
}

void Pointer::apply(const Offer& offer, std::optional<Reach> reach)
{
    const bool sameFiles = offer.base->checkpoint == m_document.opened(Side::Checkpoint).checkpoint &&
                           offer.base->model == m_document.opened(Side::Model).checkpoint;
    if (!sameFiles || m_document.rules() != (reach ? m_appliedRules : offer.base->rules)) {
        m_bar->showHint(tr("The rules changed in the meantime, so nothing was mapped. Try again."));
        return;
    }
    if (offer.proposals.empty()) {
        m_bar->showHint(whyNothing(offer.request));
        return;
    }
    const auto wanted = std::ranges::find(offer.proposals, reach, &Proposal::reach);
    const Proposal& chosen = wanted == offer.proposals.end() ? recommended(offer.proposals) : *wanted;
    m_applied = offer;
    m_appliedRules = offer.base->rules;
    m_appliedRules.push_back({chosen.rule});
    m_document.editRules(ruleLine({chosen.rule}), m_appliedRules);
    m_bar->showApplied(offer.proposals, chosen);
}

void Pointer::cancel()
{
    m_origin.reset();
    m_dragging = false;
    m_preview.reset();
    m_previewJob.cancel();
    m_scrollTimer.stop();
    m_openTimer.stop();
    m_card->hide();
    m_strip->setPending(std::nullopt);
    for (const Side side : bothSides) {
        m_views[side]->setPointedRow(KeyTree::none);
        m_views[side]->viewport()->unsetCursor();
    }
    m_applied.reset();
    showIdle();
}

void Pointer::refresh()
{
    const Comparison& comparison = *m_document.comparison();
    if (m_origin && m_trees.checkpoint == comparison.sides.checkpoint.tree &&
        m_trees.model == comparison.sides.model.tree) {
        pointAt(std::exchange(m_rows[opposite(*m_origin)], KeyTree::none));
    } else if (m_origin || !m_applied || !comparison.plan || comparison.plan->rules != m_appliedRules ||
               comparison.plan->checkpoint != m_applied->base->checkpoint ||
               comparison.plan->model != m_applied->base->model) {
        cancel();
    }
}

void Pointer::showIdle()
{
    const Comparison& comparison = *m_document.comparison();
    if (!comparison.hasBothSides()) {
        m_bar->showHint(tr("With a checkpoint and a model open, drag between them to map keys."));
    } else if (comparison.plan->keys.problems() == 0) {
        m_bar->showHint(tr("✓ Every key is accounted for. Export when you are ready."));
    } else {
        m_bar->showHint(tr("Drag a scope or key onto its counterpart, or mark it with Space. Right-click to exclude."));
    }
}

bool Pointer::eventFilter(QObject* /*watched*/, QEvent* event)
{
    const int key = m_origin && event->type() == QEvent::KeyPress ? static_cast<QKeyEvent*>(event)->key() : 0;
    if (key == Qt::Key_Escape) {
        m_dragCancelled = m_dragging;
        cancel();
    } else if (key == Qt::Key_Return || key == Qt::Key_Enter) {
        m_dragCancelled = m_dragging;
        confirm();
    } else {
        return false;
    }
    return true;
}

} // namespace ckptscope::gui
