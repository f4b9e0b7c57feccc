#include "app/gui/panels/details_panel.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/findings/fix_button.h"
#include "app/gui/findings/tasks.h"
#include "app/gui/panels/details_text.h"
#include "app/gui/values/tensor_preview.h"
#include "core/text/strings.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QTextEdit>
#include <QToolButton>

namespace ckptscope::gui {
namespace {

QString foldedNumbers(const std::string& key, const std::string& foldedName)
{
    const auto segments = split(key, '.');
    const auto folded = split(foldedName, '.');
    QStringList numbers;
    for (size_t i = 0; i < std::min(segments.size(), folded.size()); ++i) {
        if (segments[i] != folded[i]) {
            numbers << shown(segments[i]);
        }
    }
    return numbers.join(", ");
}

} // namespace

DetailsPanel::DetailsPanel(Document& document)
    : m_document(document),
      m_top(new QHBoxLayout),
      m_title(new ElidedLabel("title", Qt::ElideLeft)),
      m_layers(new QComboBox),
      m_inspect(new QPushButton(tr("Inspect…"))),
      m_text(new QTextEdit),
      m_previews{new TensorPreview, new TensorPreview}
{
    setObjectName("drawer");
    m_text->setObjectName("details");
    m_text->setAccessibleName(tr("Details of the selected row"));
    m_text->setReadOnly(true);
    m_text->setUndoRedoEnabled(false);
    m_text->setMinimumHeight(fontMetrics().height() * 2);
    m_text->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    m_text->document()->setDocumentMargin(0);
    m_title->setAccessibleName(tr("Selected row"));
    m_layers->setAccessibleName(tr("Which of the folded keys"));
    m_layers->setToolTip(m_layers->accessibleName());
    m_layers->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    m_inspect->setObjectName("small");
    auto* close = new QToolButton;
    close->setObjectName("flat");
    close->setText("✕");
    close->setAccessibleName(tr("Close the details"));

    m_top->addWidget(m_title, 1);
    m_top->addWidget(m_layers);
    m_top->addWidget(m_inspect);
    auto* words = new QVBoxLayout;
    words->setSpacing(2);
    words->addLayout(m_top);
    words->addWidget(m_text, 1);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(10, 5, 3, 4);
    layout->addLayout(words, 1);
    for (const Side side : bothSides) {
        m_previews[side]->setFixedWidth(fontMetrics().horizontalAdvance("mean -0.0001234 · std 0.001234"));
        layout->addWidget(m_previews[side]);
        connect(m_previews[side], &TensorPreview::inspectionWanted, this, &DetailsPanel::inspectionWanted);
        connect(m_previews[side], &TensorPreview::foundNonFinite, this, [this, side](int64_t nans, int64_t infinities) {
            if (!m_previewedKeys[side].empty()) {
                m_document.noteDamage(m_picked.comparison->sides[side].checkpoint,
                                      {nonFiniteEntry({m_previewedKeys[side]}, nans, infinities)});
            }
        });
    }
    layout->addWidget(close, 0, Qt::AlignTop);

    connect(close, &QToolButton::clicked, this, &DetailsPanel::closed);
    connect(m_inspect, &QPushButton::clicked, this, &DetailsPanel::inspectionWanted);
    connect(
        m_layers, &QComboBox::activated, this,
        [this] { emit rowChosen(m_picked.side, m_layers->currentData().toInt()); }, Qt::QueuedConnection);
    connect(themeEvents(), &ThemeEvents::changed, this, [this] { showRow(std::exchange(m_picked, {}), m_withValues); });
}

void DetailsPanel::showRow(const Picked& picked, bool withValues)
{
    const AdvicePtr advice = m_document.isCurrent(m_document.advice()) && m_document.comparison() == picked.comparison
                                 ? m_document.advice()
                                 : nullptr;
    const auto about = [](const Picked& each) {
        return std::tie(each.comparison, each.side, each.row, each.foldedName);
    };
    if (about(picked) == about(m_picked) && advice == m_advice && withValues == m_withValues) {
        return;
    }
    m_picked = picked;
    m_advice = advice;
    m_withValues = withValues;
    showTitle(picked);
    showFix();
    showValues();

    m_text->clear();
    QTextCursor cursor(m_text->document());
    for (const auto& [text, colour, font] : detailsOf(picked, advice.get())) {
        if (!cursor.atStart()) {
            QTextBlockFormat spaced;
            spaced.setTopMargin(2);
            cursor.insertBlock(spaced);
        }
        QTextCharFormat format;
        format.setFont(font);
        format.setForeground(colour);
        cursor.insertText(text, format);
    }
    m_text->moveCursor(QTextCursor::Start);
}

void DetailsPanel::showTitle(const Picked& picked)
{
    constexpr size_t mostListed = 400;
    const bool hasChoice = picked.isKey() && picked.alike.size() > 1;
    m_title->setFullText(
        picked.row == KeyTree::top
            ? tr("The whole %1").arg(nameOf(picked.side))
            : shown(picked.isKey() ? picked.comparison->row(picked.side, picked.row).path : picked.foldedName));
    m_layers->setVisible(hasChoice);
    m_layers->clear();
    for (size_t i = 0; hasChoice && i < picked.alike.size(); ++i) {
        if (const int row = picked.alike[i]; i < mostListed || row == picked.row) {
            m_layers->addItem(foldedNumbers(picked.comparison->row(picked.side, row).path, picked.foldedName), row);
        }
    }
    m_layers->setCurrentIndex(m_layers->findData(picked.row));
}

void DetailsPanel::showFix()
{
    if (m_fix) {
        m_fix->hide();
        m_fix->deleteLater(); // it may be what caused this
        m_fix.clear();
    }
    const auto finding = m_advice ? findingAbout(*m_advice, m_picked) : std::nullopt;
    if (const size_t fixes = finding ? m_advice->diagnosis.findings[*finding].fixes.size() : 0; fixes > 0) {
        m_fix = new FixButton(m_document, m_advice, *finding, 0, fixes);
        m_fix->setObjectName("small");
        m_top->insertWidget(m_top->indexOf(m_inspect), m_fix);
    }
}

void DetailsPanel::applyFix()
{
    if (m_fix) {
        m_fix->click();
    }
}

/// The checkpoint's values stand to the left of the model's, whichever was selected.
void DetailsPanel::showValues()
{
    PerSide<Subject> subjects;
    for (const Subject& subject : m_withValues ? m_picked.subjects() : std::vector<Subject>()) {
        if (subject.side && !subjects[*subject.side].tensor) {
            subjects[*subject.side] = subject;
        }
    }
    for (const Side side : bothSides) {
        m_previewedKeys[side] = subjects[side].ownKey;
        m_previews[side]->setSubject(subjects[side]);
    }
    m_inspect->setVisible(subjects.checkpoint.tensor || subjects.model.tensor);
}

} // namespace ckptscope::gui
