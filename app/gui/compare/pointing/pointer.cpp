#include "app/gui/compare/pointing/pointer.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/compare/pointing/mapping_bar.h"
#include "app/gui/compare/pointing/preview_card.h"
#include "app/gui/rule_editor/rule_dialog.h"

#include <QKeyEvent>

namespace ckptscope::gui {

using namespace std::chrono_literals;

Pointer::Pointer(Document& document, const QList<KeyView*>& views, MappingBar* bar, QWidget* area)
    : QObject(area), m_document(document), m_view(views.front()), m_bar(bar), m_card(new PreviewCard(area))
{
    std::ranges::for_each(views, [this](KeyView* view) { connectView(view); });
    connect(bar, &MappingBar::confirmed, this, &Pointer::confirm);
    connect(bar, &MappingBar::cancelled, this, [this] {
        clearGroup();
        cancel();
    });
    connect(bar, &MappingBar::adjusted, this, [this](Reach reach, bool copy, bool replace) {
        OfferRequest adjusted = m_applied->request;
        adjusted.mapping.copy = copy;
        adjusted.mapping.replace = replace;
        requestOffer(m_applyJob, m_applied->base, adjusted, [this, reach](const Offer& offer) { apply(offer, reach); });
    });

    m_scrollTimer.setInterval(30ms);
    connect(&m_scrollTimer, &QTimer::timeout, this, [this] {
        m_view->scrollTowards(opposite(*m_origin), m_dragPosition);
        dragTo(m_dragPosition); // the wheel may have moved the rows too
    });
    m_openTimer.setInterval(1200ms);
    m_openTimer.setSingleShot(true);
    connect(&m_openTimer, &QTimer::timeout, this, [this] { m_view->openAt(opposite(*m_origin), m_dragPosition); });
}

void Pointer::connectView(KeyView* view)
{
    for (QWidget* list : view->lists()) {
        list->installEventFilter(this);
    }
    connect(view, &KeyView::dragMoved, this, &Pointer::dragTo);
    connect(view, &KeyView::dragEnded, this, [this] {
        if (!std::exchange(m_dragCancelled, false) && m_dragging) {
            confirm();
        }
    });
    const auto follow = [this] {
        if (m_origin && !m_dragging) {
            pointAt(m_view->current());
        } else if (!m_origin && (!m_applied || m_view->selectedCount(Side::Checkpoint) > 1 ||
                                 m_view->selectedCount(Side::Model) > 1)) {
            m_applied.reset();
            showIdle();
        }
    };
    connect(view, &KeyView::selectionChanged, this, follow);
    connect(view, &KeyView::currentChanged, this, follow);
}

void Pointer::setView(KeyView* view)
{
    if (view != m_view) {
        m_view->setPointing(std::nullopt, std::nullopt);
        m_view = view;
        cancel();
    }
}

void Pointer::mark()
{
    const Picked here = m_view->current();
    if (isMarked(opposite(here.side))) {
        confirm();
    } else if (here.row != KeyTree::none && m_document.comparison()->hasBothSides()) {
        begin(here, false);
        m_view->focusSide(opposite(here.side));
        pointAt(m_view->current());
    }
}

void Pointer::begin(const Picked& origin, bool dragging)
{
    cancel();
    m_origin = origin.side;
    m_dragging = dragging;
    m_ends[origin.side] = origin;
    m_ends[opposite(origin.side)] = {origin.comparison, opposite(origin.side)};
    if (dragging) {
        m_scrollTimer.start();
    }
    showPreview();
}

void Pointer::dragTo(QPoint position)
{
    if (m_dragCancelled || !m_document.comparison()->hasBothSides()) {
        return;
    }
    m_dragPosition = position;
    if (!m_dragging) {
        begin(m_view->dragged(), true);
    }
    const Side side = opposite(*m_origin);
    m_view->rowAt(side, position) == m_ends[side].row ? showPreview() : pointAt(m_view->pickAt(side, position));
}

void Pointer::pointAt(const Picked& picked)
{
    const Side side = opposite(*m_origin);
    m_ends[side] = picked.side == side ? picked : Picked{picked.comparison, side};
    m_preview.reset();
    m_previewJob.cancel();
    m_openTimer.stop();
    if (m_ends[side].row != KeyTree::none) {
        requestOffer(m_previewJob, m_document.comparison()->plan, requestFor(picks()), [this](const Offer& offer) {
            m_preview = offer;
            showPreview();
        });
        if (m_dragging) {
            m_openTimer.start();
        }
    }
    showPreview();
}

QString Pointer::groupVerb() const
{
    const size_t sources = m_view->selectedCount(Side::Checkpoint);
    const size_t targets = m_view->selectedCount(Side::Model);
    if (!m_document.comparison()->hasBothSides() || std::min(sources, targets) != 1 || sources == targets) {
        return {};
    }
    return sources == 1 ? tr("Split") : tr("Join");
}

void Pointer::clearGroup()
{
    const Picked here = m_view->current();
    PerSide<int> rows{KeyTree::none, KeyTree::none};
    rows[here.side] = here.row;
    m_view->settleOn(rows);
}

PerSide<std::vector<Picked>> Pointer::picks() const
{
    PerSide<std::vector<Picked>> found;
    for (const Side side : bothSides) {
        // A row that is pointed at stands for all that are selected with it.
        found[side] = !m_origin || m_view->selectedCount(side) > 1 ? m_view->selection(side) : std::vector<Picked>();
        if (m_origin && std::ranges::count(found[side], m_ends[side].row, &Picked::row) == 0) {
            found[side] = {m_ends[side]};
        }
    }
    return found;
}

void Pointer::requestOffer(LatestJob& job, const PlanPtr& base, const OfferRequest& request,
                           const std::function<void(const Offer&)>& done)
{
    job.start([base, request] { return makeOffer(base, request); }, done,
              [this](const std::exception& error) { m_bar->showHint(failureText(error)); });
}

void Pointer::showPreview()
{
    const Side side = opposite(*m_origin);
    m_view->setPointing(PerSide<int>{m_ends.checkpoint.row, m_ends.model.row},
                        m_dragging ? std::optional(m_dragPosition) : std::nullopt);
    const Picked& origin = m_ends[*m_origin];
    const QString name = origin.isRow() ? shown(origin.foldedName) : tr("The whole %1").arg(nameOf(*m_origin));
    // Nothing while dragging, since the bar would take its room from the rows that are being aimed at.
    if (!m_dragging) {
        m_bar->showMarked(tr("%1 is marked. Pick its counterpart in the %2 and press Enter.").arg(name, nameOf(side)),
                          m_ends[side].row != KeyTree::none, tr("Map"));
    }
    if (!m_preview) {
        m_card->hide();
        return;
    }
    const auto offer = [this](const Rule& rule, const Effect& effect, const std::string& outcome) {
        m_card->setText((m_dragging ? tr("Drop to %1") : tr("Enter to %1")).arg(ruleLine(rule)), shown(outcome),
                        effect.broken + effect.replaced + effect.blocked > 0);
    };
    if (const auto& regrouping = m_preview->regrouping) {
        offer(regrouping->rules.front(), regrouping->effect, describe(regrouping->effect));
    } else if (m_preview->proposals.empty()) {
        m_card->setText(tr("Nothing to map"), m_preview->whyNothing(), false);
    } else {
        const PlacedProposal& best = m_preview->recommended();
        offer({best.rule}, best.effect, best.outcome());
    }
    m_card->showNear(m_card->parentWidget()->mapFromGlobal(m_dragging ? m_dragPosition : m_view->currentPosition()));
}

void Pointer::confirm()
{
    if (m_origin ? m_ends[opposite(*m_origin)].row == KeyTree::none : groupVerb().isEmpty()) {
        return m_dragging ? cancel() : void();
    }
    const std::optional<Offer> preview = m_preview;
    const PerSide<std::vector<Picked>> ends = picks();
    cancel();
    m_view->settleOn({ends.checkpoint[0].row, ends.model[0].row});
    if (preview) {
        apply(*preview, std::nullopt);
    } else {
        requestOffer(m_applyJob, m_document.comparison()->plan, requestFor(ends),
                     [this](const Offer& offer) { apply(offer, std::nullopt); });
    }
}

void Pointer::apply(const Offer& offer, std::optional<Reach> reach)
{
    const Comparison& comparison = *m_document.comparison();
    const bool sameFiles = &offer.base->checkpoint->base() == m_document.opened(Side::Checkpoint).checkpoint.get() &&
                           offer.base->model == comparison.sides.model.checkpoint &&
                           comparison.openedModel == m_document.opened(Side::Model).checkpoint;
    if (!sameFiles || m_document.rules() != (reach ? m_appliedRules : offer.base->rules)) {
        m_bar->showHint(tr("The rules changed in the meantime, so nothing was mapped. Try again."));
        return;
    }
    if (offer.regrouping) { // no shape shows the order of equal parts, so the user confirms it
        RuleDialog::add(m_document, m_document.rules().size(), offer.regrouping->rules, m_bar->window());
        return;
    }
    if (offer.proposals.empty()) {
        m_bar->showHint(offer.whyNothing());
        return;
    }
    const auto wanted = std::ranges::find(offer.proposals, reach, &Proposal::reach);
    const PlacedProposal& chosen = wanted == offer.proposals.end() ? offer.recommended() : *wanted;
    m_applied = offer;
    m_appliedRules = chosen.appliedTo(offer.base->rules);
    m_document.editRules(ruleLine({chosen.rule}), m_appliedRules);
    m_bar->showApplied(offer.proposals, chosen);
}

void Pointer::cancel()
{
    m_origin.reset();
    m_ends = {};
    m_dragging = false;
    m_preview.reset();
    m_previewJob.cancel();
    m_scrollTimer.stop();
    m_openTimer.stop();
    m_card->hide();
    m_view->setPointing(std::nullopt, std::nullopt);
    m_applied.reset();
    showIdle();
}

void Pointer::refresh()
{
    const Comparison& comparison = *m_document.comparison();
    const auto hasSameRows = [&](Side side) {
        return m_ends[*m_origin].comparison->sides[side].tree == comparison.sides[side].tree;
    };
    if (m_origin && std::ranges::all_of(bothSides, hasSameRows)) {
        pointAt(m_dragging ? m_view->pickAt(opposite(*m_origin), m_dragPosition) : m_view->current());
    } else if (m_origin || !m_applied || !comparison.plan || m_document.rules() != m_appliedRules ||
               comparison.plan->checkpoint != m_applied->base->checkpoint ||
               comparison.plan->model != m_applied->base->model) {
        cancel();
    }
}

void Pointer::showIdle()
{
    const PerSide<size_t> counts{m_view->selectedCount(Side::Checkpoint), m_view->selectedCount(Side::Model)};
    if (const QString verb = groupVerb(); !verb.isEmpty()) {
        const Side whole = counts.model > 1 ? Side::Checkpoint : Side::Model;
        const QString text = whole == Side::Checkpoint ? tr("Split %1 into the %2 selected rows, in the order picked.")
                                                       : tr("Join the %2 selected rows into %1, in the order picked.");
        m_bar->showMarked(
            text.arg(shown(m_view->selection(whole)[0].foldedName), QString::number(counts[opposite(whole)])), true,
            verb + "…");
    } else if (m_document.comparison()->hasBothSides() && std::max(counts.checkpoint, counts.model) > 1) {
        m_bar->showHint(tr("Now select, on the other side, the one row that these are the parts of."));
    } else {
        m_bar->showHint({});
    }
}

bool Pointer::eventFilter(QObject* /*watched*/, QEvent* event)
{
    const bool isAsking = event->type() == QEvent::KeyPress && (m_origin || !groupVerb().isEmpty());
    const int key = isAsking ? static_cast<QKeyEvent*>(event)->key() : 0;
    if (key == Qt::Key_Escape) {
        clearGroup();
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
