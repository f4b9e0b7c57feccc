#include "app/gui/compare/pointer.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/compare/connector_strip.h"
#include "app/gui/compare/mapping_bar.h"
#include "app/gui/compare/preview_card.h"
#include "app/gui/rule_editor/rule_dialog.h"

#include <QKeyEvent>
#include <QScrollBar>

namespace ckptscope::gui {

using namespace std::chrono_literals;

namespace {

/// It says that all is well only once the verdict does.
QString hintWhenMatched(const Document& document)
{
    const AdvicePtr& advice = document.advice();
    if (!document.isCurrent(advice) || !advice->failure.isEmpty()) {
        return Pointer::tr("Every key is accounted for.");
    }
    if (advice->verdict.standing() == Standing::Clear) {
        return Pointer::tr("✓ Every key is accounted for. Export when you are ready.");
    }
    return Pointer::tr("Every key is accounted for. %1: see Findings.").arg(shown(standingText(advice->verdict)));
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
        connect(views[side], &KeyTreeView::pickedRowsChanged, this, [this, side] {
            if (isMarked(opposite(side))) {
                pointAt(std::exchange(m_rows[side], KeyTree::none));
            } else if (!m_origin && (!m_applied || m_views[side]->pickedRows().size() > 1)) {
                cancel();
            }
        });
        connect(views[side], &KeyTreeView::currentRowChanged, this, [this, side](int row) {
            if (isMarked(opposite(side))) {
                pointAt(row);
            }
        });
    }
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

    connect(&document, &Document::adviceChanged, this, [this] {
        if (!m_origin && !m_applied) {
            showIdle();
        }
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

QString Pointer::groupVerb() const
{
    const size_t sources = m_views.checkpoint->pickedRows().size();
    const size_t targets = m_views.model->pickedRows().size();
    if (!m_document.comparison()->hasBothSides() || std::min(sources, targets) != 1 || sources == targets) {
        return {};
    }
    return sources == 1 ? tr("Split") : tr("Join");
}

void Pointer::clearGroup()
{
    for (const Side side : bothSides) {
        if (m_views[side]->pickedRows().size() > 1) {
            m_views[side]->selectionModel()->clear();
        }
    }
}

OfferRequest Pointer::request() const
{
    PerSide<std::vector<int>> shownRows;
    for (const Side side : bothSides) {
        // A row that is pointed at stands for all that are selected with it.
        const std::vector<int>& picked = m_views[side]->pickedRows();
        shownRows[side] =
            !m_origin || std::ranges::count(picked, m_rows[side]) > 0 ? picked : std::vector{m_rows[side]};
    }
    return requestFor({&m_views.checkpoint->keys(), &m_views.model->keys()}, shownRows);
}

void Pointer::requestOffer(LatestJob& job, const PlanPtr& base, const OfferRequest& request,
                           const std::function<void(const Offer&)>& done)
{
    job.start([base, request] { return makeOffer(base, request); }, done,
              [this](const std::exception& error) { m_bar->showHint(failureText(error)); });
}

void Pointer::showPreview()
{
    const KeyTreeView* view = m_views[opposite(*m_origin)];
    const int row = m_rows[view->side()];
    const bool hasEnds = m_dragging || row != KeyTree::none;
    m_strip->setPending(hasEnds ? std::optional(m_rows) : std::nullopt, m_strip->mapFromGlobal(m_dragPosition).y());

    const QString name = shown(m_views[*m_origin]->keys().layout().nameOf(m_rows[*m_origin]));
    if (m_dragging) {
        m_bar->showHint(tr("Drop %1 on its counterpart in the %2. Esc cancels.").arg(name, nameOf(view->side())));
    } else {
        m_bar->showMarked(
            tr("%1 is marked. Pick its counterpart in the %2 and press Enter.").arg(name, nameOf(view->side())),
            row != KeyTree::none, tr("Map"));
    }
    if (!m_preview) {
        m_card->hide();
        return;
    }
    const auto offer = [this](const Rule& rule, const Effect& effect) {
        m_card->setText((m_dragging ? tr("Drop to %1") : tr("Enter to %1")).arg(ruleLine(rule)),
                        shown(describe(effect)), effect.broken + effect.replaced + effect.blocked > 0);
    };
    if (m_preview->regrouping) {
        offer(m_preview->regrouping->rules.front(), m_preview->regrouping->effect);
    } else if (m_preview->proposals.empty()) {
        m_card->setText(tr("Nothing to map"), m_preview->whyNothing(), false);
    } else {
        offer({m_preview->recommended().rule}, m_preview->recommended().effect);
    }
    const QWidget* area = m_card->parentWidget();
    m_card->showNear(m_dragging ? area->mapFromGlobal(m_dragPosition)
                                : area->mapFrom(area->window(), QPoint(view->rowArea().center().x() - 80,
                                                                       view->yOfLine(view->lineOf(row)))));
}

void Pointer::confirm()
{
    if (m_origin ? m_rows[opposite(*m_origin)] != KeyTree::none : !groupVerb().isEmpty()) {
        const std::optional<Offer> preview = m_preview;
        const OfferRequest wanted = request();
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
    const Comparison& comparison = *m_document.comparison();
    const bool sameFiles = offer.base->checkpoint == m_document.opened(Side::Checkpoint).checkpoint &&
                           offer.base->model == comparison.sides.model.checkpoint &&
                           comparison.openedModel == m_document.opened(Side::Model).checkpoint;
    if (!sameFiles || m_document.rules() != (reach ? m_appliedRules : offer.base->rules)) {
        m_bar->showHint(tr("The rules changed in the meantime, so nothing was mapped. Try again."));
        return;
    }
    if (offer.regrouping) { // no shape shows the order of equal parts, so the user confirms it
        clearGroup();
        RuleDialog::add(m_document, m_document.rules().size(), offer.regrouping->rules, m_bar->window());
        return;
    }
    if (offer.proposals.empty()) {
        m_bar->showHint(offer.whyNothing());
        return;
    }
    const auto wanted = std::ranges::find(offer.proposals, reach, &Proposal::reach);
    const Proposal& chosen = wanted == offer.proposals.end() ? offer.recommended() : *wanted;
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
        m_bar->showHint(comparison.plan
                            ? tr("F2 renames a row. With a model open too, drag between the two to map keys.")
                            : tr("Open a checkpoint to begin."));
    } else if (const QString verb = groupVerb(); !verb.isEmpty()) {
        const auto [mapping, sources, targets, sourceLayers, targetLayers] = request();
        m_bar->showMarked(targets.size() > 1 ? tr("Split %1 into the %2 selected rows, in the order picked.")
                                                   .arg(shown(mapping.source.path))
                                                   .arg(targets.size())
                                             : tr("Join the %2 selected rows into %1, in the order picked.")
                                                   .arg(shown(mapping.target.path))
                                                   .arg(sources.size()),
                          true, verb + "…");
    } else if (m_views.checkpoint->pickedRows().size() > 1 || m_views.model->pickedRows().size() > 1) {
        m_bar->showHint(tr("Now select, on the other side, the one row that these are the parts of."));
    } else if (!comparison.plan->hasProblems()) {
        m_bar->showHint(hintWhenMatched(m_document));
    } else {
        m_bar->showHint(tr("Drag a scope or key onto its counterpart, or mark it with Space. Ctrl+click several to "
                           "split or join. Right-click for more."));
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
