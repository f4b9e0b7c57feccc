#include "app/gui/findings/findings_panel.h"

#include "app/gui/common/styled_text.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/findings/fix_button.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QTreeWidget>

namespace ckptscope::gui {
namespace {

enum FindingsColumn { StatusColumn, CheckpointColumn, ModelColumn, WhyColumn, FixColumn };

} // namespace

FindingsPanel::FindingsPanel(Document& document) : m_document(document), m_list(new QTreeWidget)
{
    styleAsList(m_list, tr("Findings"), {tr("Status"), tr("Checkpoint"), tr("Model"), tr("Why"), ""});
    QHeaderView* header = m_list->header();
    header->setStretchLastSection(false);
    for (const FindingsColumn column : {CheckpointColumn, ModelColumn, WhyColumn}) {
        new WrappingDelegate(m_list, column);
    }
    header->setSectionResizeMode(WhyColumn, QHeaderView::Stretch);
    m_list->setColumnWidth(StatusColumn,
                           fontMetrics().horizontalAdvance(statusCount(Status::ShapeMismatch, 1000)) + 10);
    m_list->setColumnWidth(FixColumn, fontMetrics().horizontalAdvance(tr("Transpose")) + 32);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(6, 4, 4, 4);
    layout->addWidget(m_list);

    const auto choose = [this](const QTreeWidgetItem* item) {
        if (const QVariant finding = item ? item->data(StatusColumn, Qt::UserRole) : QVariant(); finding.isValid()) {
            goTo(finding.toULongLong());
        }
    };
    connect(m_list, &QTreeWidget::itemSelectionChanged, this,
            [this, choose] { choose(m_list->selectedItems().value(0)); });
    connect(m_list, &QTreeWidget::itemClicked, this, choose);
    QAction* fix = m_list->addAction(tr("Fix"), Qt::Key_Return, this, [this] {
        if (const QWidget* cell = m_list->itemWidget(m_list->currentItem(), FixColumn)) {
            cell->findChild<QPushButton*>()->click();
        }
    });
    fix->setShortcutContext(Qt::WidgetShortcut);
    // Queued, because it deletes the button that may have caused it.
    connect(&document, &Document::adviceChanged, this, &FindingsPanel::refresh, Qt::QueuedConnection);
    refresh();
}

void FindingsPanel::resizeEvent(QResizeEvent* /*event*/)
{
    // Folded keys are shorter than sentences, so the reasons get the larger share.
    constexpr int keysPercent = 27;
    const int room = width() - m_list->columnWidth(StatusColumn) - m_list->columnWidth(FixColumn);
    for (const FindingsColumn column : {CheckpointColumn, ModelColumn}) {
        m_list->setColumnWidth(column, room * keysPercent / 100);
    }
}

void FindingsPanel::refresh()
{
    const QSignalBlocker blocker(m_list);
    m_advice = m_document.advice();
    m_list->clear();
    if (!m_advice->failure.isEmpty()) {
        addRemark(tr("The differences could not be explained: %1").arg(m_advice->failure), theme().bad);
    }
    for (size_t index = 0; index < m_advice->diagnosis.findings.size(); ++index) {
        addFinding(index);
    }
    const Verdict& verdict = m_advice->verdict;
    for (const Doubt& doubt : verdict.open) {
        // Keys that a finding would pair are not yet left behind.
        const auto covers = [&](const Finding& finding) {
            return verdict.doubtFor(finding) == &doubt ||
                   (!doubt.sources.empty() && !finding.targets.empty() &&
                    std::ranges::binary_search(finding.sources, doubt.sources[0]));
        };
        if (std::ranges::none_of(m_advice->diagnosis.findings, covers)) {
            addDoubt(doubt, false);
        }
    }
    const ComparisonPtr& comparison = m_advice->comparison;
    if (comparison->hasBothSides() && !comparison->plan->hasProblems() && m_advice->failure.isEmpty()) {
        addStanding();
    }
    for (const Doubt& doubt : verdict.decided) {
        addDoubt(doubt, true);
    }
    if (!comparison->hasBothSides()) {
        addRemark(tr("With a checkpoint and a model open, this lists why they differ."), theme().muted);
    }
    for (const std::string& note : notesBeside(verdict, comparison->notes)) {
        addRemark(tr("Note: %1.").arg(shown(note)), theme().muted);
    }
}

void FindingsPanel::addFinding(size_t index)
{
    const Finding& finding = m_advice->diagnosis.findings[index];
    auto* item = new QTreeWidgetItem(m_list, {shown(headingOf(finding))});
    item->setData(StatusColumn, Qt::UserRole, QVariant::fromValue(index));
    item->setForeground(StatusColumn,
                        finding.status == Status::Matched ? theme().surplus : theme().colourOf(finding.status));
    setWrapped(*item, CheckpointColumn, keyAgainst(shown(finding.checkpointKeys), shown(finding.modelKeys)));
    setWrapped(*item, ModelColumn, keyAgainst(shown(finding.modelKeys), shown(finding.checkpointKeys)));
    setWrapped(*item, WhyColumn, {{sentence(finding.why), theme().text, font()}});
    if (!finding.fixes.empty()) {
        setButton(item, new FixButton(m_document, m_advice, index));
    }
}

void FindingsPanel::addDoubt(const Doubt& doubt, bool isDecided)
{
    auto* item = new QTreeWidgetItem(m_list, {isDecided ? tr("decided") : tr("? in doubt")});
    item->setForeground(StatusColumn, isDecided ? theme().muted : theme().surplus);
    setWrapped(*item, doubt.sources.empty() ? ModelColumn : CheckpointColumn,
               keyAgainst(shown(doubt.keys), shown(doubt.keys)));
    setWrapped(*item, WhyColumn, {{sentence(doubt.why), isDecided ? theme().muted : theme().text, font()}});
    auto* button = new QPushButton(isDecided ? tr("Reopen") : tr("Accept"));
    button->setAccessibleName(button->text() + " " + shown(doubt.id));
    button->setToolTip(isDecided ? tr("Take the decision back")
                                 : tr("I have checked this. The decision is saved with the rules, and lapses if these "
                                      "keys or their rules change."));
    connect(button, &QPushButton::clicked, this, [this, advice = m_advice, &doubt, isDecided] {
        if (m_document.isCurrent(advice)) {
            isDecided ? m_document.reconsider(doubt) : m_document.accept(doubt);
        }
    });
    setButton(item, button);
}

void FindingsPanel::addStanding()
{
    const Verdict& verdict = m_advice->verdict;
    if (verdict.standing() == Standing::Clear) {
        addRemark(tr("✓ No differences in names or shapes."), theme().good);
        return;
    }
    addRemark(tr("No differences in names or shapes. %1")
                  .arg(sentence(standingText(verdict) + (verdict.blocker ? ": " + verdict.blocker->cause() : ""))),
              theme().surplus);
}

void FindingsPanel::setButton(QTreeWidgetItem* item, QPushButton* button)
{
    auto* cell = new QWidget;
    auto* layout = new QVBoxLayout(cell);
    layout->setContentsMargins(2, 2, 2, 2);
    layout->addWidget(button);
    m_list->setItemWidget(item, FixColumn, cell);
    constexpr QMargins itemPadding(0, 3, 0, 3); // the style sheet's, which a size hint must include
    item->setSizeHint(FixColumn, cell->sizeHint().grownBy(itemPadding));
}

void FindingsPanel::addRemark(const QString& text, const QColor& colour)
{
    auto* item = new QTreeWidgetItem(m_list, {text});
    item->setForeground(StatusColumn, colour);
    item->setToolTip(StatusColumn, plainToolTip(text));
    item->setFirstColumnSpanned(true);
}

void FindingsPanel::goTo(size_t finding)
{
    const Finding& chosen = m_advice->diagnosis.findings[finding];
    const Side side = chosen.targets.empty() ? Side::Checkpoint : Side::Model;
    const std::vector<size_t>& keys = side == Side::Model ? chosen.targets : chosen.sources;
    if (!keys.empty() && m_advice->comparison == m_document.comparison()) {
        emit rowChosen(side, m_advice->comparison->sides[side].tree->rowOfWeight(keys.front()));
    }
}

} // namespace ckptscope::gui
