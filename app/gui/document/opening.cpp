// The part of Document that opens files.
#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/document/document.h"
#include "app/gui/document/file_stamp.h"
#include "core/formats/runs/resolve.h"
#include "core/formats/runs/steps.h"
#include "core/model/model.h"
#include "core/places/place.h"
#include "core/remap/rule_json.h"

#include <span>

namespace ckptscope::gui {
namespace {

bool isSameFile(const std::filesystem::path& first, const std::filesystem::path& second)
{
    std::error_code ignored;
    return first == second || equivalent(first, second, ignored);
}

} // namespace

void Document::open(Side side, const std::filesystem::path& path, const OpenOptions& options)
{
    const QString name = hasScheme(path) ? wholePathText(fromPath(path)) : fromPath(path);
    load(side, name, tr("open %1").arg(fromPath(toPath(name).filename())), [side, path, options] {
        return Opened::from(side == Side::Model ? openModel(path, options, nullptr) : openCheckpoint(path, options),
                            options);
    });
}

void Document::chooseRoot(Side side, const std::string& root)
{
    load(side, fromPath(opened(side).checkpoint->path()), tr("choose the root %1").arg(shown(rootName(root))),
         [current = opened(side), root] { return current.withRoot(root); });
}

void Document::chooseStep(Side side, const std::string& step)
{
    OpenOptions options = opened(side).options;
    options.step = step;
    reopen(side, tr("choose the step %1").arg(shown(step)), options);
}

void Document::setUseMasters(Side side, bool useMasters)
{
    OpenOptions options = opened(side).options;
    options.useMasters = useMasters;
    reopen(side, useMasters ? tr("use the master weights") : tr("use the 16-bit weights"), options);
}

void Document::reopen(Side side, const QString& label, const OpenOptions& options)
{
    const std::filesystem::path path = opened(side).checkpoint->path();
    load(side, fromPath(path), label, [path, options] {
        const CheckpointPtr checkpoint = openCheckpoint(path, {std::nullopt, options.step, options.useMasters});
        const bool hasRoot =
            options.root && findNode(checkpoint->contents().tree, *options.root == "." ? "" : *options.root);
        return Opened::from(hasRoot ? checkpoint->withRoot(*options.root) : checkpoint, options);
    });
}

void Document::close(Side side)
{
    m_openJobs[side].cancel();
    m_opening[side].clear();
    State next = m_state;
    next.sides[side] = {};
    change(tr("close the %1").arg(nameOf(side)), std::move(next));
}

void Document::cancelOpening(Side side)
{
    m_openJobs[side].cancel();
    m_opening[side].clear();
    emit sidesChanged();
}

void Document::reload(Side side)
{
    if (const Opened& current = opened(side); current.stamp && !m_state.isExample) {
        for (Rule& rule : side == Side::Checkpoint ? std::span(m_state.rules) : std::span<Rule>()) {
            rule = parseRule(ruleJson(rule)); // which forgets what it has read of a source or an adapter
        }
        open(side, current.checkpoint->path(), current.options);
    }
}

void Document::load(Side side, const QString& path, const QString& label, std::function<Opened()> read)
{
    m_opening[side] = path;
    m_failures[side].clear();
    m_stepJobs[side].cancel();
    m_steps[side] = {};
    m_openJobs[side].start(
        [read = std::move(read)] {
            Opened opened = read();
            opened.stamp = opened.stamp ? opened.stamp : stampOf(*opened.checkpoint);
            return opened;
        },
        [this, side, label, path](const Opened& opened) {
            m_opening[side].clear();
            take(side, opened, label);
            emit fileOpened(path);
        },
        [this, side, path](const std::exception& error) {
            // A host that has just failed is not asked again, which might prompt the user again.
            if (const auto* known = dynamic_cast<const Error*>(&error); known && known->kind() != ErrorKind::Io) {
                offerSteps(side, path);
            }
            m_opening[side].clear();
            m_failures[side] = failureText(error);
            m_runs[side].clear();
            if (const auto* several = dynamic_cast<const SeveralRuns*>(&error)) {
                m_failures[side] = shown(several->file() + ": " + several->cause() + ".");
                std::ranges::transform(several->runs(), std::back_inserter(m_runs[side]), fromPath);
            }
            emit sidesChanged();
        });
    emit sidesChanged();
}

void Document::offerSteps(Side side, const QString& path)
{
    m_stepJobs[side].start(
        [path] {
            StepsOnOffer offer{path};
            const Location location = locate(toPath(path));
            for (const Step& step : location.file.empty() ? listSteps(location.folder) : std::vector<Step>()) {
                offer.names.insert(offer.names.begin(), step.name);
            }
            return offer;
        },
        [this, side](const StepsOnOffer& offer) {
            m_steps[side] = offer;
            emit sidesChanged();
        },
        [](const std::exception& /*error*/) {}); // the failure to open it says enough
}

void Document::take(Side side, const Opened& opened, const QString& label)
{
    const std::string& path = opened.checkpoint->path();
    const std::string former = m_state.ruledPaths[side];
    const bool isOtherFile = !former.empty() && !isSameFile(former, path);
    if (isOtherFile) {
        emit leavingWork();
    }
    for (const HealthEntry& entry : std::exchange(m_inherited.damage[side], {})) {
        if (!isOtherFile) {
            m_examinations.noteDamage(opened, entry);
        }
    }
    if (const auto failure = side == Side::Checkpoint ? std::exchange(m_inherited.failedRun, {}) : std::nullopt;
        failure && !isOtherFile) {
        m_examinations.noteRun(opened, m_state.rules, failure);
    }
    State next = isOtherFile && m_state.isExample ? State() : m_state;
    next.sides[side] = opened;
    const bool outdatesError = isOtherFile && side == Side::Checkpoint && isFromError(next.sides.model.checkpoint);
    if (outdatesError) {
        next.sides.model = {};
        next.ruledPaths.model.clear();
    }
    // A rule that was right for one file can silently spoil another that has the same keys.
    if (isOtherFile && (!next.rules.empty() || !next.decisions.empty())) {
        next.setAside = {{std::exchange(next.rules, {}), std::exchange(next.decisions, {})},
                         std::exchange(next.rulesPath, {}),
                         former};
    }
    // Undoing a side's first file would only empty the window, and pressing Ctrl+Z once too often is common.
    if (!m_state.sides[side].checkpoint && m_undoStack.count() == 0 && !isOtherFile) {
        exchange(next);
    } else {
        change(label, std::move(next));
    }
    if (outdatesError) {
        emit noticed(tr("The pasted error was about another checkpoint, and says nothing of this one. Paste the error "
                        "that this one gives."));
    }
}

void Document::takeSetAside()
{
    State next = m_state;
    const auto [earlier, rulesPath, file] = *std::exchange(next.setAside, std::nullopt);
    next.rulesPath = next.rules.empty() ? rulesPath : QString();
    next.rules.insert(next.rules.begin(), earlier.rules.begin(), earlier.rules.end());
    next.decisions.insert(next.decisions.begin(), earlier.decisions.begin(), earlier.decisions.end());
    // That the user has put up with one file's damage says nothing of another's.
    std::erase_if(next.decisions,
                  [](const Decision& each) { return each.about == damageDoubt || each.about == failedRunDoubt; });
    change(tr("apply the earlier rules"), std::move(next));
}

void Document::declineSetAside()
{
    m_state.setAside.reset();
    emit rulesChanged();
}

void Document::dismissFailure(Side side)
{
    m_failures[side].clear();
    emit sidesChanged();
}

} // namespace ckptscope::gui
