#include "app/gui/dialogs/verify_dialog.h"

#include "app/gui/common/bar_plot.h"
#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"

#include <QCheckBox>
#include <QCoreApplication>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPointer>
#include <QProgressBar>
#include <QPushButton>

#include <cmath>

namespace ckptscope::gui {

VerifyDialog::VerifyDialog(Document& document, QWidget* parent)
    : QDialog(parent),
      m_document(document),
      m_form(createForm()),
      m_outcome(messageLabel("muted")),
      m_progress(new QProgressBar),
      m_plot(new BarPlot(tr("Difference by layer"))),
      m_report(new QPlainTextEdit)
{
    setWindowTitle(tr("Run Both Models"));
    resize(860, 600);
    showMessage(m_outcome, tr("This runs your code. It loads the checkpoint into the source, and the result of the "
                              "rules into the model, and gives both the same inputs."));
    m_outcome->setAccessibleName(tr("Outcome of the run"));
    m_report->setAccessibleName(tr("Report of the run"));
    m_report->setReadOnly(true);
    m_report->setTabChangesFocus(true);
    m_progress->setRange(0, 0);

    auto* buttons = new QDialogButtonBox;
    m_run = buttons->addButton(tr("&Run"), QDialogButtonBox::AcceptRole);
    m_run->setProperty("primary", true);
    m_use = buttons->addButton(QString(), QDialogButtonBox::ApplyRole);
    m_use->setAutoDefault(false);
    buttons->addButton(tr("Cancel"), QDialogButtonBox::RejectRole)->setAutoDefault(false);
    auto* layout = new QVBoxLayout(this);
    for (QWidget* widget : std::initializer_list<QWidget*>{m_form, m_outcome, m_progress, m_plot, m_report, buttons}) {
        layout->addWidget(widget, widget == m_report ? 1 : 0);
    }
    connect(buttons, &QDialogButtonBox::accepted, this, &VerifyDialog::run);
    connect(buttons, &QDialogButtonBox::rejected, this, &VerifyDialog::reject);
    connect(m_use, &QPushButton::clicked, this, [this] {
        m_document.adopt(*m_result);
        accept();
    });
    connect(m_plot, &BarPlot::chosen, this, [this](int bar) { goTo(m_result->layers.at(bar).module); });
    connect(&document, &Document::rulesChanged, this, &VerifyDialog::refresh);
    present(nullptr);
}

VerifyDialog::~VerifyDialog()
{
    m_stop.request_stop();
}

QWidget* VerifyDialog::createForm()
{
    auto* widget = new QWidget;
    auto* form = new QFormLayout(widget);
    form->setContentsMargins(0, 0, 0, 0);
    const auto field = [](const QString& name, const QString& placeholder) {
        auto* edit = new QLineEdit;
        edit->setAccessibleName(name);
        edit->setPlaceholderText(placeholder);
        return edit;
    };
    const auto addPair = [form](const QString& label, QLineEdit* left, QLineEdit* right) {
        auto* row = new QHBoxLayout;
        row->addWidget(left);
        row->addWidget(right);
        form->addRow(label, row);
    };
    for (const Side side : bothSides) {
        const QString name = side == Side::Checkpoint ? tr("Source") : tr("Model");
        ModelFields& fields = m_models[side];
        fields.target = field(name, tr("package.module:callable, file.py:callable, or a Hugging Face config"));
        form->addRow(name, fields.target);
        fields.arguments = field(tr("%1’s arguments").arg(name), tr(R"(arguments, such as {"layers": 2})"));
        fields.interpreter = field(tr("%1’s interpreter").arg(name), tr("interpreter; the python on the PATH"));
        addPair({}, fields.arguments, fields.interpreter);
        connect(fields.target, &QLineEdit::textChanged, this, &VerifyDialog::refresh);
    }
    m_inputs = field(tr("Inputs"), tr("a callable that returns them; guessed if empty"));
    m_device = field(tr("Device"), tr("device, such as cuda:0; cpu if empty"));
    addPair(tr("Inputs"), m_inputs, m_device);
    m_fix = new QCheckBox(tr("Search for rules that &mend a difference"));
    m_fix->setChecked(true);
    form->addRow(QString(), m_fix);
    return widget;
}

void VerifyDialog::run()
{
    const auto typed = [](const QLineEdit* edit) { return typedPath(edit).string(); };
    const auto modelOf = [&](const ModelFields& fields) {
        return PythonModel{.target = typed(fields.target),
                           .arguments = typed(fields.arguments),
                           .interpreter = typed(fields.interpreter)};
    };
    m_checkpoint = m_document.opened(Side::Checkpoint).checkpoint;
    m_rules = m_document.rules();
    m_stop = {};
    const auto say = [dialog = QPointer(this), stop = m_stop.get_token()](const std::string& doing) {
        QMetaObject::invokeMethod(QCoreApplication::instance(), [=] {
            if (dialog && dialog->m_job.isRunning() && !stop.stop_requested()) {
                showMessage(dialog->m_outcome, shown(doing) + "…");
            }
        });
    };
    const VerifyRequest request{.checkpoint = m_checkpoint,
                                .rules = m_rules,
                                .source = modelOf(m_models.checkpoint),
                                .model = modelOf(m_models.model),
                                .inputs = typed(m_inputs),
                                .device = m_device->text().isEmpty() ? "cpu" : typed(m_device),
                                .fix = m_fix->isChecked(),
                                .stop = m_stop.get_token(),
                                .progress = say};
    m_job.start([request] { return std::make_shared<const Verification>(verifyPort(request)); },
                [this](const std::shared_ptr<const Verification>& result) {
                    m_document.noteRun(m_checkpoint, m_rules, *result);
                    present(result);
                },
                [this](const std::exception& error) { showFailure(error); });
    setTone(m_outcome, "muted");
    present(nullptr);
}

void VerifyDialog::present(std::shared_ptr<const Verification> result)
{
    m_result = std::move(result);
    m_report->clear();
    m_plot->setVisible(m_result && !m_result->layers.empty());
    if (m_result) {
        const auto& fault = m_result->fault;
        setTone(m_outcome, fault ? "bad" : "good");
        showMessage(m_outcome, fault                     ? tr("The outputs differ.")
                               : m_result->mends.empty() ? tr("✓ The outputs agree.")
                                                         : tr("✓ With the mended rules, the outputs agree."));
        std::ranges::for_each(m_result->lines(),
                              [this](const std::string& line) { m_report->appendPlainText(shown(line)); });
        std::vector<BarPlot::Bar> bars;
        for (const auto& [module, difference] : m_result->layers) {
            constexpr double leastShown = 1e-9; // differences span many powers of ten
            bars.push_back({1 + std::log10(std::clamp(difference, leastShown, 10.0) / leastShown),
                            tr("%1: %2").arg(shown(module)).arg(difference, 0, 'e', 1)});
        }
        m_plot->setBars(std::move(bars), tr("Difference by layer, in powers of ten"), tr("Click a bar for its keys"));
        if (fault) {
            goTo(fault->module);
        }
    }
    refresh();
}

void VerifyDialog::showFailure(const std::exception& error)
{
    setTone(m_outcome, "bad");
    showMessage(m_outcome, dynamic_cast<const Cancelled*>(&error) ? tr("Python was stopped.") : failureText(error));
    if (const auto* failure = dynamic_cast<const PythonFailure*>(&error)) {
        std::ranges::for_each(failure->lines(),
                              [this](const std::string& line) { m_report->appendPlainText(shown(line)); });
    }
    refresh();
}

void VerifyDialog::goTo(const std::string& module)
{
    const auto& tree = m_document.comparison()->sides.model.tree;
    for (int row = 1; tree && row < std::ssize(tree->rows()); ++row) {
        if (isWithin((*tree)[row].path, module)) {
            emit rowChosen(Side::Model, row);
            return;
        }
    }
}

void VerifyDialog::refresh()
{
    const CheckpointPtr& checkpoint = m_document.opened(Side::Checkpoint).checkpoint;
    m_form->setEnabled(!m_job.isRunning());
    m_progress->setVisible(m_job.isRunning());
    m_run->setEnabled(!m_job.isRunning() && checkpoint && !m_models.checkpoint.target->text().isEmpty() &&
                      !m_models.model.target->text().isEmpty());
    m_use->setText(m_result && m_result->mends.empty() ? tr("&Keep the Proof") : tr("&Use the Mended Rules"));
    m_use->setEnabled(m_result && (m_result->proof || !m_result->mends.empty()) && checkpoint == m_checkpoint &&
                      m_document.rules() == m_rules);
}

void VerifyDialog::reject()
{
    if (m_job.isRunning()) {
        m_stop.request_stop();
    } else {
        QDialog::reject();
    }
}

} // namespace ckptscope::gui
