#pragma once

#include "app/gui/common/background.h"

#include <QDialog>

class QLabel;
class QPlainTextEdit;
class QPushButton;

namespace ckptscope::gui {

/// Takes pasted text, and says what it makes of it before anything changes.
class PasteDialog : public QDialog {
    Q_OBJECT

public:
    /// Runs off the GUI thread. Returns what the text holds, or throws an Error.
    using Reader = std::function<QString(const std::string&)>;

    PasteDialog(const QString& title, const QString& hint, const QString& example, Reader reader, QWidget* parent);

signals:
    void taken(const std::string& text);

private:
    void read();

    Reader m_reader;
    QPlainTextEdit* m_text;
    QLabel* m_summary;
    QLabel* m_problem;
    QPushButton* m_ok = nullptr;
    LatestJob m_job;
};

} // namespace ckptscope::gui
