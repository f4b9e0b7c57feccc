#include "app/gui/dialogs/python_dialog.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"

#include <QApplication>
#include <QCheckBox>
#include <QClipboard>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QPushButton>

namespace ckptscope::gui {
namespace {

QLineEdit* field(const QString& name, const QString& placeholder)
{
    auto* edit = new QLineEdit;
    edit->setAccessibleName(name);
    edit->setPlaceholderText(placeholder);
    return edit;
}

} // namespace

PythonDialog::PythonDialog(QWidget* parent)
    : QDialog(parent),
      m_target(field(tr("Model"), tr("package.module:callable, file.py:callable, or a Hugging Face config"))),
      m_class(field(tr("Class"), tr("for a config; its first architecture if empty"))),
      m_arguments(field(tr("Arguments"), tr(R"(for the callable or the config, such as {"num_labels": 3})"))),
      m_interpreter(field(tr("Interpreter"), tr("the python on the PATH"))),
      m_folder(field(tr("Run in"), QDir::currentPath())),
      m_values(new QCheckBox(tr("&Build it for real and save its initial values, to fill a new head from"))),
      m_output(field(tr("Save as"), {})),
      m_form(createForm()),
      m_problem(messageLabel("bad")),
      m_traceback(new QPlainTextEdit),
      m_progress(new QProgressBar)
{
    setWindowTitle(tr("Model from Python"));
    resize(820, 0);
    QLabel* explanation = messageLabel("muted");
    showMessage(explanation, tr("This runs your code in your interpreter, and builds the model without its values. If "
                                "the model exists only inside a training script, copy the snippet into it, and open "
                                "the model.json that it writes."));
    m_problem->setAccessibleName(tr("Why Python failed"));
    m_traceback->setAccessibleName(tr("What Python printed"));
    m_traceback->setReadOnly(true);
    m_traceback->setTabChangesFocus(true);
    m_traceback->setFont(keyFont());
    m_traceback->setMinimumHeight(fontMetrics().height() * 12);
    m_progress->setRange(0, 0);

    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    m_run = buttons->addButton(tr("&Run Python"), QDialogButtonBox::AcceptRole);
    m_run->setProperty("primary", true);
    buttons->button(QDialogButtonBox::Cancel)->setAutoDefault(false);
    QPushButton* snippet = buttons->addButton(tr("Copy the &Snippet"), QDialogButtonBox::ResetRole);
    snippet->setAutoDefault(false);
    snippet->setToolTip(plainToolTip(QString::fromUtf8(liveModelSnippet())));
    auto* layout = new QVBoxLayout(this);
    for (QWidget* widget :
         std::initializer_list<QWidget*>{explanation, m_form, m_problem, m_traceback, m_progress, buttons}) {
        layout->addWidget(widget, widget == m_traceback ? 1 : 0);
    }
    connect(snippet, &QPushButton::clicked, this, [snippet] {
        QApplication::clipboard()->setText(QString::fromUtf8(liveModelSnippet()));
        snippet->setText(tr("✓ Copied the &Snippet"));
    });
    connect(buttons, &QDialogButtonBox::accepted, this, &PythonDialog::run);
    connect(buttons, &QDialogButtonBox::rejected, this, &PythonDialog::reject);
    connect(m_values, &QCheckBox::toggled, this, &PythonDialog::suggestOutput);
    connect(m_target, &QLineEdit::textChanged, this, [this] { setRunning(false); });
    m_traceback->hide();
    setRunning(false);
}

PythonDialog::~PythonDialog()
{
    m_stop.request_stop();
}

QWidget* PythonDialog::createForm()
{
    auto* widget = new QWidget;
    auto* form = new QFormLayout(widget);
    form->setContentsMargins(0, 0, 0, 0);
    const auto add = [form](QLineEdit* edit, const std::function<QString()>& browse = {}) {
        browse ? form->addRow(edit->accessibleName(), withBrowse(edit, browse))
               : form->addRow(edit->accessibleName(), edit);
    };
    add(m_target, [this] {
        return QFileDialog::getOpenFileName(this, tr("Choose a Config or a Script"), {},
                                            tr("Configs and scripts (*.json *.py)"));
    });
    add(m_class);
    add(m_arguments);
    // A virtual environment's python is a link, and must stay one.
    add(m_interpreter, [this] {
        return QFileDialog::getOpenFileName(this, tr("Choose Python"), {}, {}, nullptr,
                                            QFileDialog::DontResolveSymlinks);
    });
    add(m_folder, [this] { return QFileDialog::getExistingDirectory(this, tr("Run In")); });
    form->addRow(QString(), m_values);
    add(m_output, [this] {
        return QFileDialog::getSaveFileName(this, tr("Save As"), m_output->text(), {}, nullptr,
                                            QFileDialog::DontConfirmOverwrite);
    });
    return widget;
}

void PythonDialog::showEvent(QShowEvent* /*event*/)
{
    suggestOutput();
    m_target->setFocus();
}

void PythonDialog::suggestOutput()
{
    if (m_output->isModified() && !QFileInfo::exists(m_output->text())) {
        return;
    }
    const QDir folder = m_output->text().isEmpty() ? QDir::current() : QFileInfo(m_output->text()).dir();
    const QString pattern = m_values->isChecked() ? "model-initial%1.pt" : "model-spec%1.json";
    QString name = pattern.arg("");
    for (int number = 2; folder.exists(name); ++number) {
        name = pattern.arg(-number);
    }
    m_output->setText(folder.filePath(name));
}

void PythonDialog::run()
{
    const auto typed = [](const QLineEdit* edit) { return typedPath(edit).string(); };
    const PythonModel model{typed(m_target),      typed(m_class),      typed(m_arguments),
                            typed(m_interpreter), typedPath(m_folder), m_values->isChecked()};
    std::filesystem::path output = typedPath(m_output);
    m_traceback->hide();
    if (std::error_code ignored; output.empty() || exists(output, ignored)) {
        showMessage(m_problem, tr("Choose a name to save it under that is not taken."));
        return;
    }
    showMessage(m_problem, {});
    m_stop = {};
    setRunning(true);
    m_job.start(
        [model, output, stop = m_stop.get_token()] {
            describePythonModel(model, output, false, stop);
            return output;
        },
        [this](const std::filesystem::path& file) {
            setRunning(false);
            emit described(file);
            accept();
        },
        [this](const std::exception& error) { showFailure(error); });
}

void PythonDialog::showFailure(const std::exception& error)
{
    setRunning(false);
    showMessage(m_problem, dynamic_cast<const Cancelled*>(&error) ? tr("Python was stopped.") : failureText(error));
    if (const auto* failure = dynamic_cast<const PythonFailure*>(&error); failure && failure->lines().size() > 1) {
        QStringList lines;
        std::ranges::transform(failure->lines(), std::back_inserter(lines), shown);
        m_traceback->setPlainText(lines.join('\n'));
        m_traceback->moveCursor(QTextCursor::End);
        m_traceback->show();
    }
    m_target->setFocus();
}

void PythonDialog::setRunning(bool running)
{
    m_form->setEnabled(!running);
    m_run->setEnabled(!running && !m_target->text().trimmed().isEmpty());
    m_run->setDefault(true);
    m_progress->setVisible(running);
}

void PythonDialog::reject()
{
    if (m_job.isRunning()) {
        m_stop.request_stop();
    } else {
        QDialog::reject();
    }
}

} // namespace ckptscope::gui
