#pragma once

#include <QFrame>

#include <functional>

class QBoxLayout;
class QLabel;

namespace ckptscope::gui {

/// A message with buttons, in the pane that it is about. It hides while it has none.
class Banner : public QFrame {
    Q_OBJECT

public:
    struct Choice {
        QString label;
        /// May be empty. The banner is dismissed first.
        std::function<void()> act{};
    };

    explicit Banner(const QString& accessibleName);

    void offer(const QString& text, const std::vector<Choice>& choices);
    /// Puts a control of the owner's before the buttons.
    void addControl(QWidget* control);
    /// Hides it if it still says this.
    void withdraw(const QString& text);
    void showError(const QString& text);

private:
    QLabel* m_text;
    QBoxLayout* m_layout;
};

} // namespace ckptscope::gui
