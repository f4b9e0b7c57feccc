#include "app/gui/findings/fix_button.h"

#include "app/gui/common/text.h"
#include "app/gui/rule_editor/rule_dialog.h"

#include <QEvent>
#include <QMenu>

namespace ckptscope::gui {

FixButton::FixButton(Document& document, AdvicePtr advice, size_t finding)
    : m_document(document), m_advice(std::move(advice)), m_finding(m_advice->diagnosis.findings[finding])
{
    const std::vector<Fix>& fixes = m_finding.fixes;
    const QString label = shown(fixes[0].label);
    setAccessibleName(
        tr("Fix %1").arg(shown(m_finding.modelKeys.empty() ? m_finding.checkpointKeys : m_finding.modelKeys)));
    if (fixes.size() == 1) {
        setText(label.section(' ', 0, 0) + (fixes[0].needsEditing ? "…" : ""));
        setToolTip(plainToolTip(fixText(fixes[0])));
        connect(this, &QPushButton::clicked, this, [this] { apply(m_finding.fixes[0]); });
        return;
    }
    setText(tr("Choose…"));
    auto* menu = new QMenu(this);
    menu->setToolTipsVisible(true);
    for (const Fix& fix : fixes) {
        const QString text = QString(shown(fix.label)).replace('&', "&&") + (fix.needsEditing ? "…" : "");
        QAction* action = menu->addAction(&fix == fixes.data() ? tr("%1 (best guess)").arg(text) : text, this,
                                          [this, &fix] { apply(fix); });
        action->setToolTip(plainToolTip(fixText(fix)));
        connect(action, &QAction::hovered, this, [this, &fix] { preview(fix); });
    }
    connect(menu, &QMenu::aboutToHide, &document, &Document::endPreview);
    connect(this, &QPushButton::clicked, this, [this, menu] { menu->popup(mapToGlobal(rect().bottomLeft())); });
}

void FixButton::previewBestFix()
{
    preview(m_finding.fixes[0]);
}

bool FixButton::event(QEvent* event)
{
    const bool isKeyboardFocus =
        event->type() == QEvent::FocusIn && window()->testAttribute(Qt::WA_KeyboardFocusChange);
    if (event->type() == QEvent::Enter || isKeyboardFocus) {
        previewBestFix();
    } else if ((event->type() == QEvent::Leave && parent()->objectName() != "suggestion") ||
               event->type() == QEvent::FocusOut) { // a card previews for as long as it is pointed at
        m_document.endPreview();
    }
    return QPushButton::event(event);
}

void FixButton::preview(const Fix& fix)
{
    if (m_document.isCurrent(m_advice) && !fix.rules.empty() && isRunnable(fix)) {
        m_document.preview(fix.appliedTo(m_document.rules()));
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

QString fixText(const Fix& fix)
{
    constexpr qsizetype mostRules = 14;
    QStringList lines;
    std::ranges::transform(fix.rules, std::back_inserter(lines), ruleLine);
    if (lines.size() > mostRules) {
        lines = lines.first(mostRules) << FixButton::tr("and %1 more").arg(lines.size() - mostRules);
    }
    lines.prepend(shown(fix.label) + (fix.effect.fixed + fix.effect.placed + fix.effect.kept > 0
                                          ? ": " + shown(describe(fix.effect))
                                          : ""));
    return lines.join('\n');
}

} // namespace ckptscope::gui
