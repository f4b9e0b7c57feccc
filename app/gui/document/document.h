#pragma once

#include "app/gui/common/background.h"
#include "app/gui/document/comparison.h"
#include "core/translate/shell_command.h"

#include <QHash>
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
    };

    Document();

    const Opened& opened(Side side) const { return m_state.sides[side]; }
    const Rules& rules() const { return m_state.rules; }
    /// Never null. It lags behind an edit until comparisonChanged.
    const ComparisonPtr& comparison() const { return m_comparison; }
    QUndoStack& undoStack() { return m_undoStack; }

    /// The path being opened, or empty.
    QString opening(Side side) const { return m_opening[side]; }
    /// Why the last attempt to open something on this side failed, or empty.
    QString failure(Side side) const { return m_failures[side]; }
    /// If that was a folder of several runs, their paths.
    QStringList runsOnOffer(Side side) const { return m_failures[side].isEmpty() ? QStringList() : m_runs[side]; }
    bool isBusy() const;

    void open(Side side, const std::filesystem::path& path, const OpenOptions& options = {});
    void chooseRoot(Side side, const std::string& root);
    /// Keeps the root, where the step has it.
    void chooseStep(Side side, const std::string& step);
    void setUseMasters(Side side, bool useMasters);
    void close(Side side);
    /// Replaces everything, with rules that need no saving: those of the command line or of the example.
    void start(const QString& label, State state);

    void editRules(const QString& label, Rules rules);
    /// These throw an Error.
    void loadRules(const QString& path);
    void saveRules(const QString& path);
    QString rulesPath() const { return m_state.rulesPath; }
    bool hasUnsavedRules() const;
    /// What a command needs to open the same files with the same rules.
    CommandOptions commandOptions() const;

signals:
    /// What is open, being opened, or failed to open.
    void sidesChanged();
    void rulesChanged();
    void comparisonChanged();

private:
    class Change;

    void load(Side side, const QString& path, const QString& label, std::function<Opened()> read);
    void reopen(Side side, const QString& label, const OpenOptions& options);
    void change(const QString& label, State state);
    void exchange(State& other);

    State m_state;
    /// By path; under the empty path, the rules that the window started with.
    QHash<QString, Rules> m_savedRules;
    ComparisonPtr m_comparison;
    PerSide<QString> m_opening;
    PerSide<QString> m_failures;
    PerSide<QStringList> m_runs;
    QUndoStack m_undoStack;
    PerSide<LatestJob> m_openJobs;
    LatestJob m_compareJob;
};

QString nameOf(Side side);

} // namespace ckptscope::gui
