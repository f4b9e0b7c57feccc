#include "app/gui/compare/filter_bar.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "core/remap/report.h"

#include <QAction>
#include <QBoxLayout>
#include <QLineEdit>
#include <QToolButton>

namespace ckptscope::gui {

FilterBar::FilterBar() : m_counts(new QWidget), m_search(new QLineEdit)
{
    auto* counts = new QHBoxLayout(m_counts);
    counts->setContentsMargins(0, 0, 0, 0);
    counts->setSpacing(4);
    m_marks[Mark::Damaged] = addChip("damaged", tr("damaged"));
    for (const Status status : allStatuses) {
        m_statuses[status] = addChip(shown(namesOf(status).id), shown(namesOf(status).label));
    }
    m_marks[Mark::Doubted] = addChip("doubted", tr("in doubt"));
    m_marks[Mark::Proven] = addChip("proven", tr("proven by values or by outputs"));

    m_search->setPlaceholderText(tr("Filter keys"));
    m_search->setAccessibleName(tr("Filter keys"));
    m_search->setClearButtonEnabled(true);
    m_search->setMinimumWidth(90);
    QAction* escape = m_search->addAction(QString(), QKeySequence::Cancel, m_search, &QLineEdit::clear);
    escape->setShortcutContext(Qt::WidgetShortcut);
    connect(m_search, &QLineEdit::textChanged, this, &FilterBar::filterChanged);

    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(6, 5, 6, 3);
    layout->addWidget(m_counts);
    layout->addWidget(m_search, 1);
}

QPushButton* FilterBar::addChip(const QString& name, const QString& adjective)
{
    auto* chip = new ElidedButton; // many kinds at once must not widen the window
    chip->setObjectName(name);
    chip->setCheckable(true);
    chip->setToolTip(tr("Show only the keys that are %1").arg(adjective));
    connect(chip, &QPushButton::clicked, this, &FilterBar::filterChanged);
    m_counts->layout()->addWidget(chip);
    return chip;
}

void FilterBar::setCounts(const Comparison& comparison, const Marks& marks)
{
    const auto set = [](QPushButton* chip, int64_t count, const QString& text) {
        chip->setAccessibleName(text);
        chip->setVisible(count > 0);
        chip->setChecked(count > 0 && chip->isChecked());
    };
    for (const auto& [status, chip] : m_statuses) {
        const int64_t count = comparison.hasBothSides() || (comparison.plan && status != Status::Matched)
                                  ? comparison.plan->keys[status]
                                  : 0;
        set(chip, count, statusCount(status, count));
    }
    for (const auto& [mark, words] :
         {std::pair(Mark::Damaged, tr("✗ %1 damaged")), std::pair(Mark::Doubted, tr("? %1 in doubt")),
          std::pair(Mark::Proven, tr("✓ %1 proven"))}) {
        const int64_t count = marks.counts.contains(mark) ? marks.counts.at(mark) : 0;
        set(m_marks[mark], count, words.arg(count));
    }
    fitChips();
}

void FilterBar::resizeEvent(QResizeEvent* /*event*/)
{
    fitChips();
}

void FilterBar::fitChips()
{
    const QList<QPushButton*> chips = m_counts->findChildren<QPushButton*>();
    for (QPushButton* chip : chips) {
        chip->setText(chip->accessibleName());
    }
    // Or the layouts would answer with the widths of the texts before.
    m_counts->layout()->invalidate();
    m_counts->updateGeometry();
    const int room = width() -
                     (layout()->sizeHint().width() - m_counts->sizeHint().width() - m_search->sizeHint().width()) -
                     m_search->minimumWidth();
    if (m_counts->sizeHint().width() > room) {
        for (QPushButton* chip : chips) {
            chip->setText(chip->accessibleName().section(' ', 0, 1));
        }
    }
}

KeyFilter FilterBar::filter() const
{
    KeyFilter filter{.text = m_search->text().trimmed().toStdString()};
    for (const auto& [status, chip] : m_statuses) {
        if (chip->isChecked() && !m_counts->isHidden()) {
            filter.statuses.add(status);
        }
    }
    for (const auto& [mark, chip] : m_marks) {
        if (chip->isChecked() && !m_counts->isHidden()) {
            filter.wanted.add(mark);
        }
    }
    return filter;
}

void FilterBar::clear()
{
    for (QPushButton* chip : m_counts->findChildren<QPushButton*>()) {
        chip->setChecked(false);
    }
    m_search->clear();
    emit filterChanged();
}

void FilterBar::addStepButtons(QAction* previous, QAction* next)
{
    for (QAction* action : {previous, next}) {
        QToolButton* button = buttonFor(action);
        const QString name = action->text().remove('&');
        action->setIconText(action == next ? "↓" : "↑");
        action->setToolTip(name + " (" + action->shortcut().toString(QKeySequence::NativeText) + ")");
        button->setAccessibleName(name);
        button->setObjectName("flat");
        m_counts->layout()->addWidget(button);
    }
}

void FilterBar::addToEnd(QWidget* widget)
{
    layout()->addWidget(widget);
}

void FilterBar::setShowsCounts(bool isOn)
{
    m_counts->setVisible(isOn);
}

void FilterBar::focusSearch()
{
    m_search->setFocus();
    m_search->selectAll();
}

} // namespace ckptscope::gui
