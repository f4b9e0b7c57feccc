#include "app/gui/findings/fix_button.h"

#include "app/gui/common/text.h"
#include "app/gui/findings/wording.h"
#include "app/gui/rule_editor/rule_dialog.h"

#include <QEvent>
#include <QMenu>

namespace ckptscope::gui {

FixButton::FixButton(Document& document, AdvicePtr advice, size_t finding, size_t first, size_t count)
    : m_document(document),
      m_advice(std::move(advice)),
      m_finding(m_advice->diagnosis.findings[finding]),
      m_fixes(std::span(m_finding.fixes).subspan(first, count))
{
    const auto textOf = [this](const Fix& fix) { return buttonText(m_finding, fix).replace('&', "&&"); };
    setAutoDefault(true);
    if (count == 1) {
        setText(textOf(m_fixes[0]));
        setToolTip(plainToolTip(fixText(m_fixes[0])));
        connect(this, &QPushButton::clicked, this, [this] { apply(m_fixes[0]); });
        return;
    }
    setText(first == 0 ? tr("Choose…") : tr("Choose another…"));
    auto* menu = new QMenu(this);
    menu->setToolTipsVisible(true);
    for (const Fix& fix : m_fixes) {
        QAction* action =
            menu->addAction(&fix == m_finding.fixes.data() ? tr("%1 (best guess)").arg(textOf(fix)) : textOf(fix), this,
                            [this, &fix] { apply(fix); });
        action->setToolTip(plainToolTip(fixText(fix)));
        connect(action, &QAction::hovered, this, [this, &fix] { preview(fix); });
    }
    connect(menu, &QMenu::aboutToHide, &document, &Document::endPreview);
    connect(this, &QPushButton::clicked, this, [this, menu] { menu->popup(mapToGlobal(rect().bottomLeft())); });
}

bool FixButton::event(QEvent* event)
{
    const bool isKeyboardFocus =
        event->type() == QEvent::FocusIn && window()->testAttribute(Qt::WA_KeyboardFocusChange);
    if ((event->type() == QEvent::Enter || isKeyboardFocus) && m_fixes.size() == 1) {
        preview(m_fixes[0]);
    } else if (event->type() == QEvent::Leave || event->type() == QEvent::FocusOut) {
        m_document.endPreview();
    }
    return ElidedButton::event(event);
}

void FixButton::preview(const Fix& fix)
{
    if (m_document.isCurrent(m_advice) && !fix.rules.empty() && isRunnable(fix)) {
        m_document.startPreview(fix.appliedTo(m_document.rules()));
    } else {
        m_document.endPreview();
    }
}

void FixButton::apply(const Fix& fix)
{
    if (!m_document.isCurrent(m_advice)) {
        return;
    }
    m_document.endPreview();
    if (fix.needsEditing) {
        const auto edited = std::ranges::find_if(fix.rules.rbegin(), fix.rules.rend(), changesTensors);
        RuleDialog::add(m_document, fix.position.value_or(m_document.rules().size()), fix.rules, window(),
                        std::max<ptrdiff_t>(fix.rules.rend() - edited - 1, 0));
    } else {
        m_document.answer(m_finding, fix);
    }
}

} // namespace ckptscope::gui
