#include "app/gui/common/banner.h"

#include "app/gui/common/widgets.h"

#include <QBoxLayout>
#include <QPushButton>

namespace ckptscope::gui {

Banner::Banner(const QString& accessibleName) : m_text(messageLabel("")), m_layout(new QHBoxLayout(this))
{
    setObjectName("banner");
    m_text->setAccessibleName(accessibleName);
    m_layout->setContentsMargins(10, 4, 4, 4);
    m_layout->addWidget(m_text, 1);
    hide();
}

void Banner::offer(const QString& text, const std::vector<Choice>& choices)
{
    for (QPushButton* old : findChildren<QPushButton*>()) {
        old->hide();
        old->deleteLater();
    }
    for (const Choice& choice : choices) {
        auto* button = new QPushButton(choice.label);
        m_layout->addWidget(button);
        connect(button, &QPushButton::clicked, this, [this, act = choice.act] {
            hide();
            if (act) {
                act();
            }
        });
    }
    showMessage(m_text, text);
    show();
}

void Banner::addControl(QWidget* control)
{
    m_layout->insertWidget(1, control);
}

void Banner::withdraw(const QString& text)
{
    if (m_text->text() == text) {
        hide();
    }
}

void Banner::showError(const QString& text)
{
    offer("⚠ " + text, {{tr("Dismiss")}});
}

} // namespace ckptscope::gui
