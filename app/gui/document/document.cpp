#include "app/gui/document/document.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "core/export/destination.h"
#include "core/io/platform/atomic_output.h"
#include "core/io/platform/local_file.h"
#include "core/io/platform/memory.h"
#include "core/learn/reverse.h"

namespace ckptscope::gui {

/// States share their checkpoints, so a whole state is cheap to keep, and undo and redo are the same swap.
class Document::Change : public QUndoCommand {
public:
    Change(Document& document, const QString& label, State state)
        : QUndoCommand(plainMenuText(label)), m_document(document), m_other(std::move(state))
    {
    }

    void undo() override { m_document.exchange(m_other); }
    void redo() override { m_document.exchange(m_other); }

private:
    Document& m_document;
    State m_other;
};

Document::Document() : m_comparison(compare({}, {})), m_advice(std::make_shared<Advice>(Advice{m_comparison}))
{
    mergeBlocksAsTheyAreFreed();
    m_adviceDelay.setSingleShot(true);
    connect(&m_adviceDelay, &QTimer::timeout, this, &Document::advise);
    connect(themeEvents(), &ThemeEvents::changed, this, &Document::redraw);
}

/// Views have copied the theme's colours into their items.
void Document::redraw()
{
    emit rulesChanged();
    emit comparisonChanged();
    emit adviceChanged();
}

Document::~Document()
{
    m_stopAdvice.request_stop();
}

bool Document::isBusy() const
{
    return m_openJobs.checkpoint.isRunning() || m_openJobs.model.isRunning() || m_compareJob.isRunning();
}

bool Document::canSwapSides() const
{
    const Opened& model = opened(Side::Model);
    return !isBusy() && (model.checkpoint ? !(*model.tree)[KeyTree::top].hasShapeless &&
                                                m_comparison->sides.model.checkpoint == model.checkpoint
                                          : opened(Side::Checkpoint).checkpoint != nullptr);
}

void Document::swapSides()
{
    State next = m_state;
    std::swap(next.sides.checkpoint, next.sides.model);
    next.ruledPaths = {};
    next.setAside.reset();
    next.decisions.clear();
    QStringList losses;
    QString failure;
    try {
        const Reversal reversal =
            m_comparison->plan && !next.rules.empty() ? reversalOf(*m_comparison->plan) : Reversal{next.rules};
        next.rules = reversal.rules;
        std::ranges::transform(reversal.losses, std::back_inserter(losses),
                               [](const Reversal::Loss& loss) { return sentence(loss.text()); });
    } catch (const std::exception& error) {
        // As they are, the rules could put a weight in the wrong place.
        std::ranges::for_each(next.rules, [](Rule& rule) { rule.enabled = false; });
        failure = failureText(error);
    }
    next.rulesPath.clear(); // saving must not replace the way there with the way back
    change(tr("swap the sides"), std::move(next));
    if (!failure.isEmpty()) {
        emit noticed(tr("The rules could not be reversed, so they are switched off. %1").arg(failure));
    } else if (!losses.isEmpty()) {
        emit noticed(tr("The rules are reversed, but not everything comes back. %1 The export can fill missing keys in "
                        "from the model.")
                         .arg(losses.join(' ')));
    }
}

void Document::adopt(const Lesson& lesson)
{
    State next = m_state;
    // An adapter belongs to the checkpoint, and has nothing to do with its layout.
    std::erase_if(next.rules, [](const Rule& rule) { return !std::holds_alternative<MergeLoraRule>(rule.action); });
    next.rules.insert(next.rules.end(), lesson.plan.rules.begin(), lesson.plan.rules.end());
    next.decisions = {proofOf(lesson.plan, lesson.checks)};
    next.ruledPaths = {};
    if (!next.sides.checkpoint.checkpoint && !next.sides.model.checkpoint) {
        next.sides = {Opened::from(lesson.plan.checkpoint), Opened::from(lesson.plan.model)};
    }
    change(tr("learn from an example"), std::move(next));
}

void Document::adopt(const Verification& result)
{
    State next = m_state;
    next.rules = result.plan.rules;
    if (result.proof) {
        next.decisions = withProof(std::move(next.decisions), *result.proof);
    }
    change(result.mends.empty() ? tr("keep the proof") : tr("mend the rules"), std::move(next));
}

Plan Document::inputPlan() const
{
    return {opened(Side::Checkpoint).checkpoint, opened(Side::Model).checkpoint, m_state.rules};
}

void Document::change(const QString& label, State state)
{
    m_undoStack.push(new Change(*this, label, std::move(state)));
}

void Document::editRules(const QString& label, Rules rules)
{
    if (rules != m_state.rules) {
        State next = m_state;
        next.rules = std::move(rules);
        change(label, std::move(next));
    }
}

void Document::answer(const Finding& finding, const Fix& fix)
{
    State next = m_state;
    next.rules = fix.appliedTo(std::move(next.rules));
    Opened& side = next.sides.checkpoint;
    if (fix.root) {
        side = side.withRoot(*fix.root);
    }
    // An answer that adds rules is kept by them.
    if (const Doubt* doubt = m_advice->verdict.doubtFor(finding); doubt && fix.rules.empty()) {
        record(next.decisions, fix.root ? decide(Plan{side.checkpoint}, *doubt, fix.label)
                                        : decide(*m_comparison->plan, *doubt, fix.label));
    }
    change(tr("“%1”").arg(shown(fix.label)), std::move(next));
}

void Document::accept(const Doubt& doubt)
{
    State next = m_state;
    record(next.decisions, decide(*m_comparison->plan, doubt));
    change(tr("accept a doubt"), std::move(next));
}

void Document::reconsider(const Doubt& doubt)
{
    State next = m_state;
    std::erase_if(next.decisions, [closing = decide(*m_comparison->plan, doubt)](const Decision& each) {
        return each.about == closing.about && each.fingerprint == closing.fingerprint;
    });
    change(tr("reopen a doubt"), std::move(next));
}

void Document::restore(DecidedRules file)
{
    State next = m_state;
    next.rules = std::move(file.rules);
    next.decisions = std::move(file.decisions);
    next.ruledPaths = {};
    change(tr("restore the rules"), std::move(next));
}

void Document::removeRule(size_t index)
{
    Rules rest = rules();
    rest.erase(rest.begin() + static_cast<ptrdiff_t>(index));
    editRules(tr("remove %1").arg(ruleLine(rules()[index])), std::move(rest));
}

void Document::noteHealth(const CheckpointPtr& checkpoint, Health health)
{
    for (const Side side : bothSides) {
        if (opened(side).checkpoint == checkpoint) {
            m_examinations.noteHealth(opened(side), std::move(health));
            return adviseAgain();
        }
    }
}

void Document::noteDamage(const CheckpointPtr& checkpoint, const std::vector<HealthEntry>& entries)
{
    bool isNews = false;
    for (const Side side : bothSides) {
        for (const HealthEntry& entry : entries) {
            isNews |= checkpoint && opened(side).checkpoint.get() == &checkpoint->base() &&
                      m_examinations.noteDamage(opened(side), entry);
        }
    }
    if (isNews) {
        adviseAgain();
    }
}

void Document::noteRun(const CheckpointPtr& checkpoint, const Rules& rules, const Verification& result)
{
    const Opened& side = opened(Side::Checkpoint);
    if (!checkpoint || side.checkpoint.get() != &checkpoint->base()) {
        return;
    }
    if (result.fault || !result.mends.empty()) {
        m_examinations.noteRun(side, rules, failureOf(result));
    }
    if (!result.fault) {
        m_examinations.noteRun(side, result.plan.rules, std::nullopt);
    }
    adviseAgain();
}

void Document::noteChange(Side side)
{
    m_examinations.noteChange(opened(side));
    adviseAgain();
}

void Document::startPreview(Rules rules)
{
    m_previewJob.start([comparison = m_comparison, rules = std::move(rules)] { return previewOf(comparison, rules); },
                       [this](const PreviewPtr& preview) {
                           m_preview = preview;
                           emit previewChanged();
                       },
                       [this](const std::exception& /*error*/) { endPreview(); });
}

void Document::endPreview()
{
    m_previewJob.cancel();
    if (std::exchange(m_preview, nullptr)) {
        emit previewChanged();
    }
}

void Document::start(const QString& label, State state)
{
    m_savedRules[state.rulesPath] = {state.rules, state.decisions};
    m_failures = {};
    if (m_undoStack.count() == 0 && !opened(Side::Checkpoint).checkpoint && !opened(Side::Model).checkpoint) {
        exchange(state);
    } else {
        change(label, std::move(state));
    }
}

void Document::startAfresh(State state, Examined known)
{
    m_inherited = std::move(known);
    for (const Side side : bothSides) {
        m_openJobs[side].cancel();
        m_opening[side].clear();
    }
    m_undoStack.clear();
    m_failures = {};
    m_savedRules = {{state.rulesPath, {state.rules, state.decisions}}};
    m_keptRules = {};
    exchange(state);
}

void Document::loadRules(const QString& path)
{
    const DecidedRules file = readDecidedRules(*openLocalFile(toPath(path)));
    m_savedRules[path] = file;
    change(tr("load rules"),
           {.sides = m_state.sides, .rules = file.rules, .rulesPath = path, .decisions = file.decisions});
}

void Document::saveRules(const QString& path)
{
    refuseOverwritingInput(toPath(path), inputsOf(inputPlan(), {}));
    // Through a link, so that a rules file shared that way stays shared.
    writeFileAtomically(weakly_canonical(toPath(path)),
                        decidedRulesText({rules(), decisionsInForce()}, folderOf(toPath(path))), true);
    m_savedRules[path] = decidedRules();
    m_state.rulesPath = path;
    emit rulesChanged();
}

bool Document::hasUnsavedRules() const
{
    return decidedRules() != DecidedRules() && decidedRules() != m_savedRules.value(m_state.rulesPath) &&
           decidedRules() != m_keptRules;
}

void Document::markRulesKept()
{
    m_keptRules = decidedRules();
    emit rulesChanged();
}

CommandOptions Document::commandOptions() const
{
    const bool isSaved = !m_state.rulesPath.isEmpty() && decidedRules() == m_savedRules.value(m_state.rulesPath);
    return {
        opened(Side::Checkpoint).options, opened(Side::Model).options, {}, isSaved ? toPath(m_state.rulesPath) : ""};
}

void Document::exchange(State& other)
{
    std::swap(m_state, other);
    endPreview();
    m_adviceDelay.stop();
    m_adviceJob.cancel();
    m_valuesJob.cancel();
    m_stopAdvice.request_stop();
    for (const Side side : bothSides) {
        if (const CheckpointPtr& checkpoint = m_state.sides[side].checkpoint) {
            m_state.ruledPaths[side] = checkpoint->path();
        }
        if (m_state.sides[side].checkpoint != other.sides[side].checkpoint) {
            m_failures[side].clear();
        }
    }
    m_compareJob.start(
        [state = m_state, previous = m_comparison] { return compare(state.sides, state.rules, previous.get()); },
        [this](const ComparisonPtr& comparison) { setComparison(comparison); },
        [this](const std::exception& error) {
            // No plan at all, so that an outdated one cannot be exported.
            m_failures.checkpoint = failureText(error);
            setComparison(compare({}, {}));
            emit sidesChanged();
        });
    emit sidesChanged();
    emit rulesChanged();
}

void Document::setComparison(ComparisonPtr comparison)
{
    m_comparison = std::move(comparison);
    emit comparisonChanged();
    // Many rows take a moment to lay out, and should have all cores for it.
    constexpr size_t manyRows = 20'000;
    m_comparison->rows.checkpoint.size() > manyRows ? m_adviceDelay.start(std::chrono::milliseconds(60)) : advise();
}

void Document::publish(AdvicePtr advice)
{
    m_advice = std::move(advice);
    emit adviceChanged();
}

void Document::advise()
{
    m_valuesJob.cancel();
    std::exchange(m_stopAdvice, {}).request_stop();
    const std::stop_token stop = m_stopAdvice.get_token();
    const auto failed = [this](const std::exception& error) {
        publish(std::make_shared<Advice>(Advice{m_comparison, {}, failureText(error)}));
    };
    m_adviceJob.start([comparison = m_comparison, decisions = m_state.decisions, examined = examined(),
                       stop] { return adviceByNames(comparison, decisions, examined, stop); },
                      [this, stop, failed](const AdvicePtr& byNames) {
                          // Names are quick, and values may lie on a slow disk.
                          if (m_usesValues && m_comparison->hasBothSides()) {
                              m_valuesJob.start(
                                  [byNames, decisions = m_state.decisions, stop] {
                                      return adviceByValues(*byNames, decisions, stop);
                                  },
                                  [this](const AdvicePtr& byValues) { publish(byValues ? byValues : m_advice); },
                                  failed);
                          }
                          publish(byNames);
                      },
                      failed);
}

void Document::setUsesValues(bool usesValues)
{
    m_usesValues = usesValues;
    adviseAgain();
}

void Document::adviseAgain()
{
    if (!m_compareJob.isRunning()) {
        advise();
        emit adviceChanged(); // which is no longer current
    }
}

Decisions Document::decisionsInForce() const
{
    return isCurrent(m_advice) && m_advice->values.proof &&
                   (!m_advice->verdict.proven.empty() || !m_advice->verdict.open.empty())
               ? withProof(m_state.decisions, *m_advice->values.proof)
               : m_state.decisions;
}

QString nameOf(Side side)
{
    return side == Side::Checkpoint ? Document::tr("checkpoint") : Document::tr("model");
}

} // namespace ckptscope::gui
