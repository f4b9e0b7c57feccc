#pragma once

#include <QDialog>

class QLineEdit;

/// ssh has no terminal here, so it runs this program again to ask for a password, a second factor or trust in a host.
namespace ckptscope::gui {

/// From now on, ssh asks through `program`.
void routeSshPrompts(const QString& program);
/// Whether ssh has started this process.
bool isSshPrompt();
/// Shows the question, prints the answer for ssh, and returns the exit code.
int answerSshPrompt(const QString& question);

class SshPrompt : public QDialog {
    Q_OBJECT

public:
    /// `kind` is what ssh has put into SSH_ASKPASS_PROMPT.
    SshPrompt(const QString& question, const QString& kind);

    QString answer() const;

private:
    /// Null for a question of yes or no.
    QLineEdit* m_secret = nullptr;
};

} // namespace ckptscope::gui
