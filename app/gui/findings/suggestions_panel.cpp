#include "app/gui/findings/suggestions_panel.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/findings/fix_button.h"

#include <QAction>
#include <QBoxLayout>
#include <QEvent>
#include <QScrollArea>
#include <QToolButton>

namespace ckptscope::gui {
namespace {

constexpr qsizetype mostRules = 3;

QString titleOf(const Finding& finding)
{
    const Fix& fix = finding.fixes[0];
    if (fix.rules.empty()) {
        return shown(finding.modelKeys.empty() ? fix.label : finding.modelKeys);
    }
    QStringList lines;
    std::ranges::transform(fix.rules, std::back_inserter(lines), ruleLine);
    // The last ones, since renames of scopes come first and may only prepare for them.
    if (const qsizetype hidden = lines.size() - mostRules; hidden > 0) {
        lines = lines.last(mostRules) << SuggestionsPanel::tr("and %1 more").arg(hidden);
    }
    return lines.join('\n');
}

QString verdictOf(const Finding& finding)
{
    const Effect& effect = finding.fixes[0].effect;
    const int64_t fixed = effect.fixed + effect.kept > 0 ? effect.fixed + effect.kept : effect.placed;
    const QString verdict = finding.confidence == Confidence::Certain ? SuggestionsPanel::tr("✓ Certain")
                                                                      : SuggestionsPanel::tr("? Needs your decision");
    return fixed > 0 ? SuggestionsPanel::tr("%1 · fixes %2").arg(verdict).arg(fixed) : verdict;
}

QLabel* wrappedLabel(const QString& text, const char* tone)
{
    QLabel* label = plainLabel(breakable(text), tone);
    label->setWordWrap(true);
    label->setMinimumWidth(1);
    return label;
}

} // namespace

SuggestionsPanel::SuggestionsPanel(Document& document)
    : m_document(document),
      m_applyAll(new QAction(tr("Apply All Cer&tain Suggestions"), this)),
      m_applyAllButton(buttonFor(m_applyAll)),
      m_scroll(new QScrollArea)
{
    setObjectName("card");
    m_applyAll->setIconText(tr("Apply all certain"));
    m_applyAll->setShortcut(tr("Ctrl+Return"));
    m_applyAllButton->installEventFilter(this);
    m_scroll->setAccessibleName(tr("Suggestions"));
    m_scroll->setWidgetResizable(true);
    m_scroll->setFrameShape(QFrame::NoFrame);
    m_scroll->setFocusPolicy(Qt::NoFocus);
    m_scroll->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    m_scroll->setBackgroundRole(QPalette::Base);

    auto* top = new QHBoxLayout;
    top->addWidget(plainLabel(tr("Suggestions"), "title"), 1);
    top->addWidget(m_applyAllButton);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(10, 6, 6, 6);
    layout->addLayout(top);
    layout->addWidget(m_scroll, 1);

    connect(m_applyAll, &QAction::triggered, this, [this] {
        if (const auto rules = allCertain()) {
            m_document.editRules(tr("apply the certain suggestions"), *rules);
        }
    });
    // Queued, because it deletes the button that may have caused it.
    connect(&document, &Document::adviceChanged, this, &SuggestionsPanel::refresh, Qt::QueuedConnection);
    refresh();
}

std::optional<Rules> SuggestionsPanel::allCertain() const
{
    const Diagnosis& diagnosis = m_advice->diagnosis;
    const auto only = std::ranges::find(diagnosis.findings, Confidence::Certain, &Finding::confidence);
    if (!m_document.isCurrent(m_advice) || only == diagnosis.findings.end()) {
        return std::nullopt;
    }
    return diagnosis.allCertain ? diagnosis.allCertain->rules : only->fixes[0].appliedTo(m_document.rules());
}

void SuggestionsPanel::refresh()
{
    m_advice = m_document.advice();
    const std::vector<Finding>& findings = m_advice->diagnosis.findings;
    auto* cards = new QWidget;
    auto* layout = new QVBoxLayout(cards);
    layout->setContentsMargins(0, 0, 4, 0);
    for (const Confidence confidence : {Confidence::Certain, Confidence::Question}) {
        for (size_t index = 0; index < findings.size(); ++index) {
            if (findings[index].confidence == confidence) {
                layout->addWidget(createCard(index));
            }
        }
    }
    if (parentWidget()) {
        setVisible(!layout->isEmpty()); // the rules can use the room
    }
    layout->addStretch();
    m_scroll->setWidget(cards);
    m_applyAll->setEnabled(std::ranges::count(findings, Confidence::Certain, &Finding::confidence) > 0);
    const auto& together = m_advice->diagnosis.allCertain;
    m_applyAll->setToolTip(together ? tr("As one undo step; it %1").arg(shown(describe(together->effect)))
                                    : tr("As one undo step"));
}

QWidget* SuggestionsPanel::createCard(size_t finding)
{
    const Finding& own = m_advice->diagnosis.findings[finding];
    auto* card = new QFrame;
    card->setObjectName("suggestion");
    card->installEventFilter(this);
    QLabel* title = wrappedLabel(titleOf(own), "");
    title->setToolTip(std::ssize(own.fixes[0].rules) > mostRules ? plainToolTip(fixText(own.fixes[0])) : "");
    title->setFont(keyFont());
    auto* bottom = new QHBoxLayout;
    bottom->addWidget(wrappedLabel(verdictOf(own), own.confidence == Confidence::Certain ? "good" : "warning"), 1);
    bottom->addWidget(new FixButton(m_document, m_advice, finding));
    auto* layout = new QVBoxLayout(card);
    layout->setContentsMargins(8, 6, 6, 6);
    layout->setSpacing(3);
    layout->addWidget(title);
    layout->addWidget(wrappedLabel(sentence(own.why), "muted"));
    layout->addLayout(bottom);
    return card;
}

bool SuggestionsPanel::eventFilter(QObject* watched, QEvent* event)
{
    if (event->type() == QEvent::Leave) {
        m_document.endPreview();
    } else if (auto* button = event->type() == QEvent::Enter ? watched->findChild<FixButton*>() : nullptr) {
        button->previewBestFix();
    } else if (const auto rules = event->type() == QEvent::Enter ? allCertain() : std::nullopt) {
        m_document.preview(*rules);
    }
    return false;
}

} // namespace ckptscope::gui
