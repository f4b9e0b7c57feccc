#pragma once

#include "app/gui/common/background.h"
#include "app/gui/document/advice.h"
#include "app/gui/document/preview.h"
#include "core/learn/learn.h"
#include "core/remap/decided_rules.h"
#include "core/translate/shell_command.h"
#include "core/verify/verification.h"

#include <QHash>
#include <QTimer>
#include <QUndoStack>

namespace ckptscope::gui {

/// Both sides, the rules and the undo stack. Views change things here and redraw on its signals.
class Document : public QObject {
    Q_OBJECT

public:
    struct State {
        PerSide<Opened> sides{};
        Rules rules{};
        /// The rules' file, if they have one.
        QString rulesPath{};
        /// The example goes away whole when the user opens a file of their own.
        bool isExample = false;
        Decisions decisions{};
        /// The files that the rules were last used with, also once those are closed.
        PerSide<std::string> ruledPaths{};
        /// The rules for files that were open before, until the user takes or declines them.
        struct SetAside {
            DecidedRules rules;
            QString rulesPath;
            std::string file;
        };
        std::optional<SetAside> setAside{};
    };

    Document();
    ~Document() override;

    const Opened& opened(Side side) const { return m_state.sides[side]; }
    const Rules& rules() const { return m_state.rules; }
    /// Never null. It lags behind an edit until comparisonChanged.
    const ComparisonPtr& comparison() const { return m_comparison; }
    /// Never null. It lags behind the comparison until adviceChanged.
    const AdvicePtr& advice() const { return m_advice; }
    /// Whether it is of the files and the rules as they are now.
    bool isCurrent(const AdvicePtr& advice) const
    {
        return !isBusy() && !m_adviceJob.isRunning() && advice == m_advice && advice->comparison == m_comparison;
    }
    const Decisions& decisions() const { return m_state.decisions; }
    /// The user's, and what values have proven of the rules as they are now.
    Decisions decisionsInForce() const;
    /// Whether the advice by names is there, and that by values is still to come.
    bool isWeighingValues() const { return m_valuesJob.isRunning(); }
    /// Whether no further advice is on its way.
    bool isSettled() const { return isCurrent(m_advice) && !isWeighingValues(); }
    void setUsesValues(bool usesValues);
    DecidedRules decidedRules() const { return {m_state.rules, m_state.decisions}; }
    /// Null unless rules are being previewed.
    const PreviewPtr& preview() const { return m_preview; }
    const std::optional<State::SetAside>& setAside() const { return m_state.setAside; }
    /// What reading and running the weights has shown; and, if there is a plan, what of it speaks against an export.
    Examined examined() const { return m_examinations.about(m_state.sides, m_state.rules); }
    Observations observations() const { return examined().observations(*m_comparison->plan); }
    QUndoStack& undoStack() { return m_undoStack; }

    /// The path being opened, or empty.
    QString opening(Side side) const { return m_opening[side]; }
    /// Why the last attempt to open something on this side failed, or empty.
    QString failure(Side side) const { return m_failures[side]; }
    /// If that was a folder of several runs, their paths.
    QStringList runsOnOffer(Side side) const { return m_failures[side].isEmpty() ? QStringList() : m_runs[side]; }
    struct StepsOnOffer {
        QString run{};
        std::vector<std::string> names{};
    };
    /// If that was a run, its steps, newest first.
    StepsOnOffer stepsOnOffer(Side side) const { return m_failures[side].isEmpty() ? StepsOnOffer() : m_steps[side]; }
    bool isBusy() const;
    bool isExample() const { return m_state.isExample; }

    void open(Side side, const std::filesystem::path& path, const OpenOptions& options = {});
    void chooseRoot(Side side, const std::string& root);
    /// Keeps the root, where the step has it.
    void chooseStep(Side side, const std::string& step);
    void setUseMasters(Side side, bool useMasters);
    void close(Side side);
    /// What was open before stays.
    void cancelOpening(Side side);
    /// Opens the same path again, in the same way.
    void reload(Side side);
    /// False for a model that is known only from an error.
    bool canSwapSides() const;
    /// Reverses the rules too.
    void swapSides();
    /// Replaces everything, with rules that need no saving: those of the command line or of the example.
    void start(const QString& label, State state);
    /// The same for another piece of work, to which undo does not lead back. `known` is about the files to come.
    void startAfresh(State state, Examined known = {});
    void dismissFailure(Side side);

    void editRules(const QString& label, Rules rules);
    /// Applies one of a current finding's fixes, and does not ask its question again.
    void answer(const Finding& finding, const Fix& fix);
    /// Closes a current doubt as things stand, or opens a decided one again.
    void accept(const Doubt& doubt);
    void reconsider(const Doubt& doubt);
    /// Takes its rules in place of the present ones, and its files if none is open.
    void adopt(const Lesson& lesson);
    /// Takes its rules and its proof.
    void adopt(const Verification& result);
    void restore(DecidedRules file);
    void takeSetAside();
    void declineSetAside();
    void removeRule(size_t index);
    /// These count only for a checkpoint that is still open.
    void noteHealth(const CheckpointPtr& checkpoint, Health health);
    void noteDamage(const CheckpointPtr& checkpoint, const std::vector<HealthEntry>& entries);
    void noteRun(const CheckpointPtr& checkpoint, const Rules& rules, const Verification& result);
    void noteChange(Side side);
    /// Changes nothing but preview().
    void startPreview(Rules rules);
    void endPreview();
    /// These throw an Error.
    void loadRules(const QString& path);
    void saveRules(const QString& path);
    QString rulesPath() const { return m_state.rulesPath; }
    bool hasUnsavedRules() const;
    /// They have been saved with the rest of the work.
    void markRulesKept();
    /// What a command needs to open the same files with the same rules.
    CommandOptions commandOptions() const;
    /// Only what is open and the rules, to tell which files are inputs.
    Plan inputPlan() const;

signals:
    void fileOpened(const QString& path);
    /// Another file is about to take the place of one that is open.
    void leavingWork();
    /// What is open, being opened, or failed to open.
    void sidesChanged();
    void rulesChanged();
    void comparisonChanged();
    void adviceChanged();
    void previewChanged();
    /// Something that the user should read, though nothing has failed.
    void noticed(const QString& text);

private:
    class Change;

    void load(Side side, const QString& path, const QString& label, std::function<Opened()> read);
    void reopen(Side side, const QString& label, const OpenOptions& options);
    void change(const QString& label, State state);
    void offerSteps(Side side, const QString& path);
    void redraw();
    void exchange(State& other);
    void setComparison(ComparisonPtr comparison);
    void advise();
    void adviseAgain();

    void take(Side side, const Opened& opened, const QString& label);
    void publish(AdvicePtr advice);

    State m_state;
    /// By path; under the empty path, the rules that the window started with.
    QHash<QString, DecidedRules> m_savedRules;
    DecidedRules m_keptRules;
    ComparisonPtr m_comparison;
    PreviewPtr m_preview;
    Examinations m_examinations;
    Examined m_inherited;
    AdvicePtr m_advice;
    PerSide<QString> m_opening;
    PerSide<QString> m_failures;
    PerSide<QStringList> m_runs;
    PerSide<StepsOnOffer> m_steps;
    QUndoStack m_undoStack;
    PerSide<LatestJob> m_stepJobs;
    PerSide<LatestJob> m_openJobs;
    LatestJob m_compareJob;
    LatestJob m_previewJob;
    LatestJob m_adviceJob;
    LatestJob m_valuesJob;
    QTimer m_adviceDelay;
    bool m_usesValues = true;
    std::stop_source m_stopAdvice;
};

QString nameOf(Side side);

} // namespace ckptscope::gui
