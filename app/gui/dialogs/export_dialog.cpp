#include "app/gui/dialogs/export_dialog.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/dialogs/export_form.h"
#include "app/gui/dialogs/export_summary.h"
#include "core/export/destination.h"
#include "core/export/summary.h"
#include "core/formats/open.h"
#include "core/io/error.h"
#include "core/io/platform/atomic_output.h"
#include "core/text/wording.h"
#include "core/translate/loading_line.h"

#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QDialogButtonBox>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>

namespace ckptscope::gui {
namespace {

constexpr int progressSteps = 1000;

QStringList warningLines(const std::vector<std::string>& warnings)
{
    QStringList lines;
    for (const std::string& warning : warnings) {
        lines << "⚠ " + shown(warning);
    }
    return lines;
}

} // namespace

ExportDialog::ExportDialog(Document& document, QWidget* parent)
    : QDialog(parent),
      m_document(document),
      m_plan(document.comparison()->plan),
      m_otherInputs{toPath(document.rulesPath())},
      m_form(new ExportForm(m_plan)),
      m_verdict(messageLabel("warning")),
      m_headline(messageLabel("title")),
      m_summary(new ExportSummary),
      m_python(new QLineEdit),
      m_problem(messageLabel("bad")),
      m_progress(new QProgressBar),
      m_permille(std::make_shared<std::atomic<int>>())
{
    setWindowTitle(tr("Export"));
    resize(760, 480);
    m_headline->setAccessibleName(tr("What is exported"));
    m_problem->setAccessibleName(tr("What stands in the way"));
    m_verdict->setAccessibleName(tr("Verdict"));
    m_python->setAccessibleName(tr("Python that loads the result"));
    m_python->setReadOnly(true);
    m_python->setFont(keyFont());
    m_progress->setRange(0, progressSteps);
    m_progress->hide();

    auto* buttons = new QDialogButtonBox;
    m_export = buttons->addButton(tr("&Export"), QDialogButtonBox::AcceptRole);
    m_export->setProperty("primary", true);
    m_export->setDefault(true);
    m_cancel = buttons->addButton(tr("Cancel"), QDialogButtonBox::RejectRole);
    m_copy = buttons->addButton(QString(), QDialogButtonBox::ResetRole);
    m_copy->setAutoDefault(false);
    connect(m_copy, &QPushButton::clicked, this, &ExportDialog::copyCommand);
    createLayout(buttons);

    connect(buttons, &QDialogButtonBox::accepted, this, &ExportDialog::write);
    connect(buttons, &QDialogButtonBox::rejected, this, &ExportDialog::reject);
    connect(m_form, &ExportForm::changed, this, &ExportDialog::prepareSoon);
    m_typingPause.setSingleShot(true);
    m_typingPause.setInterval(400);
    connect(&m_typingPause, &QTimer::timeout, this, &ExportDialog::prepare);
    m_progressTimer.setInterval(50);
    connect(&m_progressTimer, &QTimer::timeout, this, [this] { m_progress->setValue(*m_permille); });

    connect(&document, &Document::adviceChanged, this, &ExportDialog::followAdvice);

    m_form->setFocus();
    takeAdvice();
    prepareSoon();
}

bool ExportDialog::takeAdvice()
{
    const Decisions decisions = std::exchange(m_decisions, m_document.decisionsInForce());
    const Doubts doubts = std::exchange(
        m_doubts, m_document.isCurrent(m_document.advice()) ? m_document.advice()->verdict.open : Doubts());
    m_observations = m_document.observations();
    const bool wasSettled = std::exchange(m_isSettled, m_document.isSettled());
    return wasSettled != m_isSettled || decisions != m_decisions ||
           !std::ranges::equal(doubts, m_doubts, {}, &Doubt::text, &Doubt::text);
}

void ExportDialog::followAdvice()
{
    // The form is off while the export runs, and once it is done.
    if (m_document.comparison()->plan == m_plan && takeAdvice() && m_form->isEnabled()) {
        prepareSoon();
    }
}

void ExportDialog::createLayout(QWidget* buttons)
{
    auto* copy = new QPushButton(tr("Copy"));
    copy->setAutoDefault(false);
    connect(copy, &QPushButton::clicked, this, [this] { QApplication::clipboard()->setText(m_python->text()); });
    auto* python = new QHBoxLayout;
    python->addWidget(plainLabel(tr("Load it with")));
    python->addWidget(m_python, 1);
    python->addWidget(copy);

    auto* layout = new QVBoxLayout(this);
    layout->addWidget(m_headline);
    layout->addWidget(m_problem);
    layout->addWidget(m_verdict);
    layout->addWidget(m_summary, 1);
    layout->addSpacing(4);
    layout->addWidget(m_form);
    layout->addLayout(python);
    layout->addWidget(m_progress);
    layout->addWidget(buttons);
}

ExportDialog::~ExportDialog()
{
    m_stop.request_stop();
}

void ExportDialog::copyCommand()
{
    CommandOptions command = m_document.commandOptions();
    command.exporting = m_draft.job->options;
    std::string text = exportCommand(*m_plan, command);
    if (std::optional<HostExport> request = m_form->hostRequest()) {
        request->command = command;
        try {
            text = hostCommand(*m_plan, *m_draft.job, *request);
        } catch (const Error& error) {
            return showMessage(m_problem, failureText(error));
        }
    }
    QApplication::clipboard()->setText(QString::fromStdString(text));
    m_copy->setText(tr("✓ Copied"));
}

/// A server is not asked about every half-typed name.
void ExportDialog::prepareSoon()
{
    m_export->setEnabled(false);
    m_copy->setEnabled(false);
    m_prepareJob.cancel();
    m_typingPause.stop();
    m_form->namesRemotePlace() ? m_typingPause.start() : prepare();
}

void ExportDialog::prepare()
{
    m_copy->setText(tr("&Copy as Command"));
    try {
        ExportOptions options = m_form->options();
        options.otherInputs = m_otherInputs;
        options.decisions = m_decisions;
        options.observations = m_observations;
        m_prepareJob.start(
            [plan = m_plan, options = std::move(options), fillPath = m_form->fillPath(),
             request = m_form->hostRequest()] {
                ExportOptions wanted = options;
                if (fillPath) {
                    wanted.fill.push_back(openCheckpoint(*fillPath));
                }
                ExportOptions lenient = wanted;
                lenient.allowPartial = true;
                lenient.strict = false;
                lenient.ifExists = IfExists::Replace;
                lenient.resume = false;
                auto job = std::make_shared<ExportJob>((request ? layOutExport : prepareExport)(*plan, lenient));
                job->options = std::move(wanted);
                if (request) {
                    hostScript(*plan, *job, *request); // which refuses what the host cannot read
                    return Draft{job, outputExistsOnHost(*plan, job->options), true};
                }
                const bool mayResume =
                    hasScheme(plan->checkpoint->path()) || !workspacesOf(targetOf(job->options)).empty();
                return Draft{job, outputExists(job->options), mayResume && !hasScheme(job->options.output)};
            },
            [this](const Draft& draft) { showDraft(draft); },
            [this](const std::exception& error) { showRefusal(error); });
    } catch (const Error& error) {
        showRefusal(error);
    }
}

void ExportDialog::showDraft(const Draft& draft)
{
    m_draft = draft;
    m_copy->setEnabled(true);
    const Selection& selection = draft.job->selection;
    const Verdict& verdict = *draft.job->verdict;
    showMessage(m_verdict, !verdict.open.empty()
                               ? tr("%1. The result may be wrong even if it loads.").arg(shown(openCountText(verdict)))
                           : m_isSettled ? QString()
                                         : tr("Still checking, so a doubt may yet come up."));
    m_python->setText(shown(m_form->hostRequest() ? loadingLineOnHost(*draft.job) : loadingLine(*draft.job)));
    m_python->home(false);
    showMessage(m_headline, shown(headlineOf(*draft.job)));
    m_summary->showJob(*m_plan, *draft.job);
    m_form->setOutputExists(draft.outputExists);
    m_form->offerToResume(draft.mayResume);

    QString problem;
    if (!selection.leftOut.empty() && !draft.job->options.allowPartial) {
        problem = tr("%1 would have no values. Fill them, leave them out, or go back and map them.")
                      .arg(shown(counted(std::ssize(selection.leftOut), "model key")));
    } else if (draft.job->options.strict && !verdict.open.empty()) {
        problem = tr("A strict export allows no doubts. Settle or accept them under To do.");
    } else if (draft.job->options.strict && !m_isSettled) {
        problem = tr("A strict export waits until the checks have ended.");
    } else if (draft.outputExists && draft.job->options.ifExists != IfExists::Replace) {
        problem = tr("The output already exists. Choose another name, or replace it.");
    }
    showMessage(m_problem, problem);
    m_export->setEnabled(problem.isEmpty());
}

void ExportDialog::showRefusal(const std::exception& error)
{
    showMessage(m_headline, tr("Cannot export"));
    m_summary->showPlan(*m_plan, m_doubts);
    m_verdict->hide();
    m_python->clear();
    showMessage(m_problem, failureText(error));
}

void ExportDialog::write()
{
    m_stop = {};
    *m_permille = 0;
    setWriting(true);
    std::optional<HostExport> request = m_form->hostRequest();
    if (request) {
        request->command = m_document.commandOptions();
    }
    ExportOptions options = m_draft.job->options;
    options.decisions = m_decisions; // which may have changed during an attempt that failed
    options.observations = m_observations;
    m_writeJob.start(
        [plan = m_plan, request, options = std::move(options), permille = m_permille, stop = m_stop.get_token()] {
            const auto progress = [&permille](int64_t done, int64_t total) {
                *permille = static_cast<int>(done * progressSteps / total);
            };
            return request ? runOnHost(*plan, layOutExport(*plan, options), *request, progress, stop)
                           : runExport(prepareExport(*plan, options), progress, stop);
        },
        [this](const ExportResult& result) { showResult(result); },
        [this](const std::exception& error) {
            setWriting(false);
            if (const auto* known = dynamic_cast<const Error*>(&error);
                known && known->kind() == ErrorKind::MasterMismatch) {
                m_form->offerToTrustMasters();
                showMessage(m_problem, tr("%1: %2. Go on with the masters above, or switch them off in the File menu.")
                                           .arg(shown(known->file()), shown(known->cause())));
                return;
            }
            const bool cancelled = dynamic_cast<const Cancelled*>(&error) != nullptr;
            showMessage(m_problem, !cancelled                    ? failureText(error)
                                   : m_draft.job->options.resume ? tr("Stopped. Export again to go on from here.")
                                                                 : tr("Cancelled. Nothing was written."));
        });
}

void ExportDialog::showResult(const ExportResult& result)
{
    setWriting(false);
    m_form->setEnabled(false);
    m_export->hide();
    m_cancel->setText(tr("Close"));
    m_cancel->setDefault(true);
    m_cancel->setFocus();
    const QString host = m_form->hostRequest() ? shown(hostOf(*m_plan)->store) + ":" : QString();
    showMessage(m_headline, (result.warnings.empty() ? tr("✓ Wrote %1: %2") : tr("Wrote %1: %2"))
                                .arg(host + fromPath(m_draft.job->options.output), shown(headlineOf(*m_draft.job))));
    showMessage(m_problem, warningLines(result.warnings).join('\n'));

    PerSide<std::vector<HealthEntry>> damage;
    for (const Target& target : m_plan->targets) {
        const auto found = result.nans.find(target.key);
        if (found != result.nans.end() && target.status == Status::Matched) {
            damage.checkpoint.push_back(nonFiniteEntry(m_plan->sourceKeys(target), found->second, 0));
        } else if (found != result.nans.end() && std::ranges::count(m_draft.job->options.fill, m_plan->model) > 0) {
            damage.model.push_back(nonFiniteEntry({target.key}, found->second, 0));
        }
    }
    m_document.noteDamage(m_plan->checkpoint, damage.checkpoint);
    m_document.noteDamage(m_plan->model, damage.model);
}

void ExportDialog::setWriting(bool writing)
{
    m_form->setEnabled(!writing);
    m_export->setEnabled(!writing);
    m_progress->setValue(0);
    m_progress->setVisible(writing);
    showMessage(m_problem, {});
    if (writing) {
        m_progressTimer.start();
    } else {
        m_progressTimer.stop();
    }
}

void ExportDialog::reject()
{
    if (m_writeJob.isRunning()) {
        m_stop.request_stop();
    } else {
        QDialog::reject();
    }
}

} // namespace ckptscope::gui
