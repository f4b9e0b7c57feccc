#include "app/gui/compare/pointing/mapping_bar.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QPushButton>

namespace ckptscope::gui {

MappingBar::MappingBar()
    : m_text(new ElidedLabel),
      m_copy(new QCheckBox(tr("Copy"))),
      m_replace(new QCheckBox(tr("Replace"))),
      m_confirm(new QPushButton(tr("Map"))),
      m_cancel(new QPushButton(tr("Cancel")))
{
    setObjectName("bar");
    m_text->setAccessibleName(tr("About the mapping"));
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(10, 2, 2, 2);
    layout->addWidget(m_text, 1);
    setFixedHeight(m_confirm->sizeHint().height() + 6);

    const auto adjust = [this](Reach reach) { emit adjusted(reach, m_copy->isChecked(), m_replace->isChecked()); };
    for (const auto& [reach, label] :
         {std::pair(Reach::General, tr("All layers")), std::pair(Reach::Layers, tr("These layers")),
          std::pair(Reach::Scope, tr("This scope")), std::pair(Reach::Key, tr("This key"))}) {
        auto* button = m_reaches[reach] = new QPushButton(label);
        button->setCheckable(true);
        button->setAutoExclusive(true);
        connect(button, &QPushButton::clicked, this, [adjust, chosen = reach] { adjust(chosen); });
        layout->addWidget(button);
    }
    m_copy->setToolTip(tr("Leave the source under its old name too, as for a tied head"));
    m_replace->setToolTip(tr("Displace what already feeds the target, instead of conflicting with it"));
    for (QCheckBox* box : {m_copy, m_replace}) {
        connect(box, &QCheckBox::clicked, this, [this, adjust] { adjust(m_reach); });
        layout->addWidget(box);
    }
    m_confirm->setProperty("primary", true);
    connect(m_confirm, &QPushButton::clicked, this, &MappingBar::confirmed);
    connect(m_cancel, &QPushButton::clicked, this, &MappingBar::cancelled);
    layout->addWidget(m_confirm);
    layout->addWidget(m_cancel);
    showHint({});
}

void MappingBar::showOnly(const QString& text, const QList<QWidget*>& controls)
{
    m_text->setFullText(text);
    for (QWidget* control : findChildren<QAbstractButton*>()) {
        control->setVisible(controls.contains(control));
    }
    setVisible(!text.isEmpty());
}

void MappingBar::showHint(const QString& text)
{
    showOnly(text, {});
}

void MappingBar::showMarked(const QString& text, bool canConfirm, const QString& verb)
{
    m_confirm->setText(verb);
    m_confirm->setEnabled(canConfirm);
    showOnly(text, {m_confirm, m_cancel});
}

void MappingBar::showApplied(const std::vector<PlacedProposal>& proposals, const PlacedProposal& chosen)
{
    QList<QWidget*> controls{m_copy, m_replace};
    for (const PlacedProposal& proposal : proposals) {
        QPushButton* button = m_reaches[proposal.reach];
        button->setToolTip(plainToolTip(ruleLine({proposal.rule}) + "\n" + shown(proposal.outcome())));
        controls << button;
    }
    const bool isFolded = controls.contains(m_reaches[Reach::Layers]);
    m_reaches[Reach::Scope]->setText(isFolded ? tr("This scope, in one") : tr("This scope"));
    m_reaches[Reach::Key]->setText(isFolded ? tr("This key, in one") : tr("This key"));
    m_reach = chosen.reach;
    m_reaches[m_reach]->setChecked(true);
    m_copy->setChecked(chosen.rule.copy);
    m_replace->setChecked(chosen.rule.replace);
    showOnly(tr("Rule %1 %2.").arg(chosen.position + 1).arg(shown(chosen.outcome())), controls);
}

} // namespace ckptscope::gui
