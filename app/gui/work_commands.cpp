#include "app/gui/work_commands.h"

#include "app/gui/common/banner.h"
#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "core/export/destination.h"
#include "core/io/platform/atomic_output.h"
#include "core/text/wording.h"

#include <QFileDialog>
#include <QMenu>
#include <QMessageBox>
#include <QPushButton>

namespace ckptscope::gui {
namespace {

QString workFilter()
{
    return WorkCommands::tr("Work (*%1)").arg(shown(workEnding));
}

} // namespace

WorkCommands::WorkCommands(Document& document, QWidget* window, std::function<bool()> saveRules)
    : QObject(window),
      m_document(document),
      m_window(window),
      m_saveRules(std::move(saveRules)),
      m_recent(document),
      m_setAside(new Banner(tr("Rules set aside")))
{
    connect(&document, &Document::leavingWork, this, [this] {
        keep();
        m_recent.leave();
    });
    connect(&document, &Document::rulesChanged, this, &WorkCommands::offerSetAside);
}

void WorkCommands::addActionsTo(QMenu& menu)
{
    menu.addAction(tr("&New"), tr("Ctrl+Shift+N"), this, &WorkCommands::startNew);
    menu.addAction(tr("Open Wor&k…"), tr("Ctrl+Shift+O"), this, [this] {
        if (const QString file = QFileDialog::getOpenFileName(m_window, tr("Open Work"), {}, workFilter());
            !file.isEmpty()) {
            open(Side::Checkpoint, file);
        }
    });
    QMenu* recent = menu.addMenu(tr("Recent Work"));
    connect(recent, &QMenu::aboutToShow, this, [this, recent] { fillRecentMenu(*recent); });
    menu.addAction(tr("Save Work &As…"), tr("Ctrl+Alt+S"), this, &WorkCommands::saveAs);
}

void WorkCommands::fillRecentMenu(QMenu& menu)
{
    constexpr qsizetype mostListed = 20;
    menu.clear();
    const QList<RecentWork::Entry> entries = m_recent.entries(mostListed);
    for (const RecentWork::Entry& entry : entries) {
        menu.addAction(plainMenuText(entry.title), this, [this, file = entry.file] { open(Side::Checkpoint, file); });
    }
    menu.addSeparator();
    menu.addAction(tr("Forget All Recent Work…"), this,
                   [this] {
                       if (QMessageBox::question(
                               m_window, tr("Recent work"),
                               tr("Rules that were not saved elsewhere will be lost. Forget all recent work?")) ==
                           QMessageBox::Yes) {
                           m_recent.clear();
                       }
                   })
        ->setEnabled(!entries.isEmpty());
}

void WorkCommands::open(Side side, const QString& path)
{
    if (!path.endsWith(shown(workEnding))) {
        return m_document.open(side, toPath(path));
    }
    try {
        const PieceOfWork work = readWork(toPath(path)); // first, as leaving may replace that very file
        if (mayLeave()) {
            m_recent.open(work, path);
        }
    } catch (const std::exception& error) {
        emit failed(tr("The work was not opened. %1").arg(failureText(error)));
    }
}

void WorkCommands::startNew()
{
    if (mayLeave()) {
        m_recent.leave();
        m_document.startAfresh({});
    }
}

void WorkCommands::saveAs()
{
    QFileDialog dialog(m_window, tr("Save Work"), "work" + shown(workEnding), workFilter());
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix(shown(workEnding));
    if (dialog.exec() != QDialog::Accepted) {
        return;
    }
    try {
        const std::filesystem::path file = toPath(dialog.selectedFiles().value(0));
        refuseOverwritingInput(file, inputsOf(m_document.inputPlan(), {}));
        writeFileAtomically(weakly_canonical(file), workText(workIn(m_document), folderOf(file)), true);
        m_document.markRulesKept();
        emit said(tr("Saved the work as %1.").arg(fromPath(file)));
    } catch (const std::exception& error) {
        emit failed(tr("The work was not saved. %1").arg(failureText(error)));
    }
}

bool WorkCommands::keep()
{
    try {
        m_recent.keep();
        return true;
    } catch (const std::exception& error) {
        emit failed(tr("The work could not be kept among the recent. %1").arg(failureText(error)));
        return false;
    }
}

bool WorkCommands::mayLeave()
{
    if (m_document.hasUnsavedRules()) {
        QMessageBox question(QMessageBox::Question, tr("Unsaved rules"), tr("The rules have not been saved."),
                             QMessageBox::Discard | QMessageBox::Cancel, m_window);
        QPushButton* later =
            m_recent.canKeep() ? question.addButton(tr("&Keep as Recent Work"), QMessageBox::AcceptRole) : nullptr;
        QPushButton* save = question.addButton(tr("&Save Rules"), QMessageBox::AcceptRole);
        question.setDefaultButton(later ? later : save);
        question.exec();
        if (later && question.clickedButton() == later) {
            return keep();
        }
        if (question.clickedButton() != save || !m_saveRules()) {
            return question.clickedButton() == question.button(QMessageBox::Discard);
        }
    }
    keep();
    return true;
}

void WorkCommands::offerSetAside()
{
    const auto& earlier = m_document.setAside();
    if (!earlier) {
        return m_setAside->hide();
    }
    const auto& [rules, decisions] = earlier->rules;
    const QString what =
        shown(rules.empty() ? counted(std::ssize(decisions), "decision") : counted(std::ssize(rules), "rule"));
    m_setAside->offer(
        tr("What you wrote for %1 does not apply to this file, unless you say so.").arg(fileTitle(earlier->file)),
        {{tr("Apply the %1").arg(what), [this] { m_document.takeSetAside(); }},
         {tr("Start without"), [this] { m_document.declineSetAside(); }}});
}

} // namespace ckptscope::gui
