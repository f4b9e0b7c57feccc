#include "app/gui/findings/verdict_strip.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/findings/headline.h"

#include <QBoxLayout>
#include <QToolButton>

namespace ckptscope::gui {

VerdictStrip::VerdictStrip(const Document& document, const QList<QAction*>& actions)
    : m_document(document), m_headline(plainLabel()), m_evidence(new QWidget), m_preview(new ElidedLabel("preview"))
{
    setObjectName("verdict");
    m_headline->setAccessibleName(tr("Verdict"));
    m_headline->setStyleSheet("font-weight: 600");
    m_preview->setAccessibleName(tr("Preview"));
    m_evidence->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    auto* levels = new QHBoxLayout(m_evidence);
    levels->setContentsMargins(0, 0, 0, 0);
    const std::array names{tr("Names and shapes"), tr("Values"), tr("Outputs")};
    for (size_t level = 0; level < names.size(); ++level) {
        m_levels.at(level) = plainLabel();
        m_levels.at(level)->setAccessibleName(names.at(level));
        levels->addWidget(plainLabel(names.at(level), "muted"));
        levels->addWidget(m_levels.at(level));
        levels->addSpacing(14);
    }
    levels->addStretch();

    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(10, 3, 3, 3);
    layout->addWidget(m_headline);
    layout->addSpacing(18);
    layout->addWidget(m_evidence, 1);
    layout->addWidget(m_preview, 1);
    for (QAction* action : actions) {
        layout->addWidget(buttonFor(action));
    }
    for (const auto signal : {&Document::sidesChanged, &Document::adviceChanged, &Document::previewChanged}) {
        connect(&document, signal, this, &VerdictStrip::refresh);
    }
    refresh();
}

void VerdictStrip::refresh()
{
    const PreviewPtr& preview = m_document.preview();
    m_evidence->setVisible(!preview);
    m_preview->setVisible(preview != nullptr);
    m_preview->setFullText(
        preview ? tr("Preview, with nothing changed yet: this %1.").arg(shown(describe(preview->effect))) : QString());

    const Advice& advice = *m_document.advice();
    const bool isCurrent = m_document.isCurrent(m_document.advice());
    Headline headline = headlineOf(advice);
    // What is outdated may linger for a moment, but never as good news.
    if (!m_document.isSettled() && (qstrcmp(headline.tone, "good") == 0 || !advice.comparison->plan)) {
        headline = {tr("Checking…")};
    }
    m_headline->setText(headline.text);
    setTone(m_headline, headline.tone);
    setTone(this, headline.tone);
    const std::array evidence{namesEvidence(advice), valuesEvidence(advice), outputsEvidence(advice)};
    for (size_t level = 0; level < evidence.size(); ++level) {
        m_levels.at(level)->setText(evidence.at(level).text);
        setTone(m_levels.at(level), isCurrent ? evidence.at(level).tone : "muted");
    }
    m_levels[0]->setToolTip(
        advice.comparison->hasBothSides() ? plainToolTip(sentence(loadedText(*advice.comparison->plan))) : QString());
}

void VerdictStrip::mousePressEvent(QMouseEvent* /*event*/)
{
    emit clicked();
}

} // namespace ckptscope::gui
