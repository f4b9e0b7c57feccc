#include "app/gui/dialogs/ssh_prompt.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "core/io/platform/system.h"
#include "core/places/ssh/client.h"

#include <QBoxLayout>
#include <QDialogButtonBox>
#include <QLineEdit>
#include <QPushButton>
#include <QTimer>

namespace ckptscope::gui {
namespace {

constexpr const char* promptVariable = "CKPTSCOPE_SSH_PROMPT";

} // namespace

void routeSshPrompts(const QString& program)
{
    ssh::setPromptSettings(
        {"SSH_ASKPASS=" + toPath(program).string(), "SSH_ASKPASS_REQUIRE=force", std::string(promptVariable) + "=1"});
}

bool isSshPrompt()
{
    return qEnvironmentVariableIsSet(promptVariable);
}

int answerSshPrompt(const QString& question)
{
    SshPrompt prompt(question, qEnvironmentVariable("SSH_ASKPASS_PROMPT"));
    // The user may cancel in the window, which ends ssh.
    QTimer orphanCheck;
    QObject::connect(&orphanCheck, &QTimer::timeout, &prompt, [&prompt, ssh = parentProcess()] {
        if (parentProcess() != ssh) {
            prompt.reject();
        }
    });
    orphanCheck.start(200);
    return prompt.exec() == QDialog::Accepted && std::puts(qUtf8Printable(prompt.answer())) >= 0 ? 0 : 1;
}

SshPrompt::SshPrompt(const QString& question, const QString& kind)
{
    setWindowTitle(tr("ssh asks"));
    setWindowFlag(Qt::WindowStaysOnTopHint);
    setMinimumWidth(fontMetrics().averageCharWidth() * 90);
    QStringList lines;
    for (const QString& line : question.trimmed().split('\n')) {
        lines << shown(line.trimmed().toStdString());
    }
    QLabel* text = messageLabel("");
    showMessage(text, lines.join('\n'));
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(text);

    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    const bool isAboutTrust = question.contains("(yes/no");
    if (isAboutTrust || kind == "confirm") {
        buttons->addButton(isAboutTrust ? tr("&Trust This Host") : tr("&Allow"), QDialogButtonBox::AcceptRole)
            ->setAutoDefault(false);
    } else if (kind != "none") { // that only tells the user to touch a key
        m_secret = new QLineEdit;
        m_secret->setEchoMode(QLineEdit::Password);
        m_secret->setAccessibleName(tr("Answer"));
        layout->addWidget(m_secret);
        buttons->addButton(QDialogButtonBox::Ok);
    }
    layout->addWidget(buttons);
    // A stray Enter must not trust a host.
    buttons->button(m_secret ? QDialogButtonBox::Ok : QDialogButtonBox::Cancel)->setDefault(true);
    (m_secret ? static_cast<QWidget*>(m_secret) : buttons->button(QDialogButtonBox::Cancel))->setFocus();
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
}

QString SshPrompt::answer() const
{
    return m_secret ? m_secret->text() : "yes";
}

} // namespace ckptscope::gui
