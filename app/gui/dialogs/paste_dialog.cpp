#include "app/gui/dialogs/paste_dialog.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"

#include <QBoxLayout>
#include <QDialogButtonBox>
#include <QPlainTextEdit>
#include <QPushButton>

namespace ckptscope::gui {

PasteDialog::PasteDialog(const QString& title, const QString& hint, const QString& example, Reader reader,
                         QWidget* parent)
    : QDialog(parent),
      m_reader(std::move(reader)),
      m_text(new QPlainTextEdit),
      m_summary(messageLabel("")),
      m_problem(messageLabel("bad"))
{
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle(title);
    resize(820, 520);
    QLabel* explanation = messageLabel("muted");
    showMessage(explanation, hint);
    m_text->setAccessibleName(tr("Pasted text"));
    m_text->setFont(keyFont());
    m_text->setPlaceholderText(example);
    m_text->setTabChangesFocus(true);
    m_text->setWordWrapMode(QTextOption::WrapAnywhere);
    m_summary->setAccessibleName(tr("What the text holds"));
    m_problem->setAccessibleName(tr("What is wrong with the text"));
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    m_ok = buttons->button(QDialogButtonBox::Ok);
    m_ok->setProperty("primary", true);
    m_ok->setShortcut(tr("Ctrl+Return"));
    m_ok->setEnabled(false);

    auto* layout = new QVBoxLayout(this);
    layout->addWidget(explanation);
    layout->addWidget(m_text, 1);
    layout->addWidget(m_summary);
    layout->addWidget(m_problem);
    layout->addWidget(buttons);
    connect(m_text, &QPlainTextEdit::textChanged, this, &PasteDialog::read);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(buttons, &QDialogButtonBox::accepted, this, [this] {
        emit taken(m_text->toPlainText().toStdString());
        accept();
    });
}

void PasteDialog::read()
{
    m_ok->setEnabled(false);
    const auto say = [this](const QString& summary, const QString& problem) {
        showMessage(m_summary, summary);
        showMessage(m_problem, m_text->document()->isEmpty() ? QString() : problem);
        m_ok->setEnabled(problem.isEmpty());
    };
    m_job.start([reader = m_reader, text = m_text->toPlainText().toStdString()] { return reader(text); },
                [say](const QString& summary) { say(summary, {}); },
                [say](const std::exception& error) { say({}, sentence(error.what())); });
}

} // namespace ckptscope::gui
