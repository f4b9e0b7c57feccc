#include "app/gui/rule_commands.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/dialogs/learn_dialog.h"
#include "app/gui/dialogs/open_dialog.h"
#include "app/gui/dialogs/paste_dialog.h"
#include "app/gui/dialogs/verify_dialog.h"
#include "app/gui/document/example.h"
#include "app/gui/rule_editor/rule_dialog.h"
#include "core/remap/funasr.h"
#include "core/remap/quantization.h"
#include "core/translate/funasr_strings.h"
#include "core/translate/markdown.h"
#include "core/translate/python_function.h"

#include <QApplication>
#include <QClipboard>
#include <QMenu>

namespace ckptscope::gui {

RuleCommands::RuleCommands(Document& document, QWidget* window)
    : QObject(window), m_document(document), m_window(window), m_copyMenu(new QMenu(tr("&Copy As"), window))
{
    m_evidenceActions = {window->addAction(tr("Learn from an &Example…"), this,
                                           [this] { (new LearnDialog(m_document, m_window))->open(); }),
                         window->addAction(tr("&Run Both Models…"), this, &RuleCommands::runBothModels)};
    m_evidenceActions[0]->setIconText(tr("Learn from example…"));
    m_evidenceActions[1]->setIconText(tr("Run both models…"));
    m_copyMenu->addAction(tr("Export &Command"), this, &RuleCommands::copyCommand);
    m_copyMenu->addAction(tr("&Python Function"), this, [this] { copy(tr("the Python function"), pythonFunction); });
    m_copyMenu->addAction(tr("&FunASR scope_map and excludes"), this, [this] {
        copy(tr("FunASR’s strings"), [](const Plan& plan) { return settingsText(toFunAsr(plan)); });
    });
    const auto enable = [this] {
        for (QAction* action : m_copyMenu->actions()) {
            action->setEnabled(m_document.comparison()->plan && !m_document.isBusy());
        }
    };
    for (const auto signal : {&Document::sidesChanged, &Document::comparisonChanged}) {
        connect(&document, signal, this, enable);
    }
    enable();
}

void RuleCommands::addActionsTo(QMenu& menu)
{
    menu.addActions(m_evidenceActions);
    QAction* usesValues = menu.addAction(tr("Suggest by Values &Too"));
    usesValues->setCheckable(true);
    usesValues->setChecked(true);
    connect(usesValues, &QAction::toggled, &m_document, &Document::setUsesValues);
    QMenu* examples = menu.addMenu(tr("Add an E&xample"));
    connect(examples, &QMenu::aboutToShow, this, [this, examples] { fillExamples(*examples); });
    menu.addAction(tr("&Paste FunASR Strings…"), this, &RuleCommands::pasteFunAsr);
    // These go first, while the keys still have the names that they were saved under.
    menu.addAction(tr("&Merge an Adapter…"), this, &RuleCommands::mergeAdapter);
    menu.addAction(tr("Merge L&oRA Pairs in the Checkpoint…"), this, [this] {
        RuleDialog::add(m_document, placeForMerge(m_document.rules()), {{MergeLoraRule{}}}, m_window);
    });
    menu.addAction(tr("De&quantize…"), this,
                   [this] { RuleDialog::add(m_document, 0, {{DequantizeRule{}}}, m_window); });
    menu.addSeparator();
    menu.addMenu(m_copyMenu);
}

void RuleCommands::fillExamples(QMenu& menu)
{
    if (menu.isEmpty()) {
        for (const ExampleRules& example : exampleRules()) {
            menu.addAction(example.title, this,
                           [this, example] { append(tr("add the example rules"), example.rules); });
        }
    }
}

void RuleCommands::append(const QString& label, const Rules& rules)
{
    Rules all = m_document.rules();
    all.insert(all.end(), rules.begin(), rules.end());
    m_document.editRules(label, std::move(all));
}

void RuleCommands::runBothModels()
{
    if (!m_verifyDialog) { // kept, with all that was typed into it
        m_verifyDialog = new VerifyDialog(m_document, m_window);
        connect(m_verifyDialog, &VerifyDialog::rowChosen, this, &RuleCommands::rowChosen);
    }
    m_verifyDialog->show();
    m_verifyDialog->activateWindow();
}

void RuleCommands::pasteFunAsr()
{
    const auto summarise = [](const std::string& text) {
        constexpr qsizetype mostLines = 8;
        QStringList lines;
        std::ranges::transform(parseFunAsrSettings(text), std::back_inserter(lines), ruleLine);
        return lines.mid(0, mostLines).join('\n') + (lines.size() > mostLines ? "\n…" : "");
    };
    auto* dialog =
        new PasteDialog(tr("Paste FunASR Strings"), tr("Paste scope_map and excludes from a config or a command line."),
                        R"(++scope_map="encoder.,audio_encoder." ++excludes="ctc.")", summarise, m_window);
    connect(dialog, &PasteDialog::taken, this,
            [this](const std::string& text) { append(tr("paste FunASR’s strings"), parseFunAsrSettings(text)); });
    dialog->open();
}

void RuleCommands::mergeAdapter()
{
    const QString path = askForFileOrFolder(m_window, tr("Choose an Adapter"), {});
    if (path.isEmpty()) {
        return;
    }
    const AdapterPath adapter(toPath(wholePathText(path)));
    const auto prepare = [adapter, checkpoint = m_document.opened(Side::Checkpoint).checkpoint,
                          rules = m_document.rules()] {
        Rules added{{MergeLoraRule{adapter}}};
        if (checkpoint && needsDequantizingToMerge(*checkpoint, rules)) {
            added.insert(added.begin(), {DequantizeRule{}});
        }
        return std::pair(added, adapter.open().hasConfig);
    };
    m_adapterJob.start(
        prepare,
        [this](const std::pair<Rules, bool>& prepared) {
            const auto& [added, hasConfig] = prepared;
            Rules rules = m_document.rules();
            if (!hasConfig) { // it may need an alpha, and such files are often merged at some strength
                return RuleDialog::add(m_document, placeForMerge(rules), added, m_window, added.size() - 1);
            }
            rules.insert(rules.begin() + static_cast<ptrdiff_t>(placeForMerge(rules)), added.begin(), added.end());
            m_document.editRules(tr("merge the adapter"), std::move(rules));
        },
        [this](const std::exception& error) {
            emit failed(tr("The adapter was not merged") + ". " + failureText(error));
        });
}

void RuleCommands::copyFindings(std::vector<TensorChange> changes)
{
    copy(tr("the findings"), [changes = std::move(changes), decisions = m_document.decisionsInForce(),
                              observations = m_document.observations()](const Plan& plan) {
        return markdownReport(plan, diagnose(plan), changes) +
               markdownVerdict(verdictAsItStands(plan, decisions, observations));
    });
}

void RuleCommands::copyCommand()
{
    copy(tr("the command"),
         [options = m_document.commandOptions(), decisions = m_document.decisionsInForce()](const Plan& plan) {
             CommandOptions complete = options;
             complete.exporting = suggestedExport(plan);
             complete.exporting.decisions = decisions;
             return exportCommand(plan, complete);
         });
}

void RuleCommands::copy(const QString& what, std::function<std::string(const Plan&)> translate)
{
    m_copyJob.start(
        [plan = m_document.comparison()->plan, translate = std::move(translate)] { return translate(*plan); },
        [this, what](const std::string& text) {
            QApplication::clipboard()->setText(QString::fromStdString(text));
            emit said(tr("✓ Copied %1.").arg(what));
        },
        [this](const std::exception& error) { emit failed(tr("Nothing was copied") + ". " + failureText(error)); });
}

} // namespace ckptscope::gui
