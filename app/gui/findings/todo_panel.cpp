#include "app/gui/findings/todo_panel.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/findings/task_card.h"
#include "core/text/wording.h"

#include <QAction>
#include <QBoxLayout>
#include <QEvent>
#include <QPushButton>
#include <QScrollArea>
#include <QScrollBar>
#include <QToolButton>

namespace ckptscope::gui {

TodoPanel::TodoPanel(Document& document, QWidget* footer)
    : m_document(document),
      m_applyAll(new QAction(tr("Apply All Cer&tain Suggestions"), this)),
      m_applyAllButton(buttonFor(m_applyAll)),
      m_scroll(new QScrollArea)
{
    m_applyAll->setShortcut(tr("Ctrl+Return"));
    m_applyAllButton->installEventFilter(this);
    m_applyAllButton->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
    m_scroll->setObjectName("tasks");
    m_scroll->setAccessibleName(tr("To do"));
    m_scroll->setWidgetResizable(true);
    m_scroll->setFocusPolicy(Qt::NoFocus);
    m_scroll->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(8, 8, 6, 6);
    layout->addWidget(m_applyAllButton);
    layout->addWidget(m_scroll, 1);
    layout->addWidget(footer);

    connect(m_applyAll, &QAction::triggered, this, [this] {
        if (const auto rules = allCertain()) {
            m_document.editRules(tr("apply the certain suggestions"), *rules);
        }
    });
    // Queued, because it deletes the button that may have caused it.
    connect(
        &document, &Document::adviceChanged, this,
        [this] {
            if (m_advice != m_document.advice() || !m_scroll->findChild<TaskCard*>()) {
                refresh();
            }
        },
        Qt::QueuedConnection);
    refresh();
}

std::optional<Rules> TodoPanel::allCertain() const
{
    const Diagnosis& diagnosis = m_advice->diagnosis;
    const auto only = std::ranges::find(diagnosis.findings, Confidence::Certain, &Finding::confidence);
    if (!m_document.isCurrent(m_advice) || only == diagnosis.findings.end()) {
        return std::nullopt;
    }
    return diagnosis.allCertain ? diagnosis.allCertain->rules : only->fixes[0].appliedTo(m_document.rules());
}

QString TodoPanel::hint() const
{
    const Comparison& comparison = *m_advice->comparison;
    if (!comparison.hasBothSides()) {
        return tr("With a checkpoint and a model open, this lists why they differ.");
    }
    return comparison.plan->hasProblems() ? tr("Or drag a key or a scope onto its counterpart. Ctrl+click several to "
                                               "split or join them, and right-click for more.")
                                          : QString();
}

void TodoPanel::refresh()
{
    constexpr size_t firstCards = 10;
    m_advice = m_document.advice();
    const std::vector<Task> tasks = tasksOf(*m_advice);
    const auto from = [&tasks](Task::Kind kind) { return std::ranges::lower_bound(tasks, kind, {}, &Task::kind); };
    const std::span<const Task> open(tasks.begin(), from(Task::Kind::Decided));
    const std::span<const Task> decided(from(Task::Kind::Decided), from(Task::Kind::Note));
    const std::span<const Task> notes(from(Task::Kind::Note), tasks.end());

    auto* cards = new QWidget;
    auto* layout = new QVBoxLayout(cards);
    layout->setContentsMargins(0, 0, 2, 0);
    if (open.empty() && m_advice->comparison->hasBothSides()) {
        layout->addWidget(wrappedLabel(m_document.isWeighingValues()
                                           ? tr("Comparing samples of the values…")
                                           : tr("Nothing is left to do. The strip above says what has been checked."),
                                       "muted"));
    }
    const std::span<const Task> later = open.subspan(std::min(open.size(), firstCards));
    addCards(*layout, open.first(open.size() - later.size()));
    addGroup(*layout, Group::More, tr("%1 more").arg(later.size()), later);
    if (!hint().isEmpty()) {
        layout->addWidget(wrappedLabel(hint(), "muted"));
    }
    addGroup(*layout, Group::Decided, shown(counted(std::ssize(decided), "decision")), decided);
    addGroup(*layout, Group::Notes, shown(counted(std::ssize(notes), "note")), notes);
    layout->addStretch();

    const bool hadFocus = m_scroll->isAncestorOf(window()->focusWidget());
    const bool byKeyboard = window()->testAttribute(Qt::WA_KeyboardFocusChange);
    const int offset = m_scroll->verticalScrollBar()->value();
    if (hadFocus) {
        setFocus(); // or it would wander off to whatever comes next
    }
    m_scroll->setWidget(cards);
    m_scroll->verticalScrollBar()->setValue(offset);
    if (hadFocus && byKeyboard) {
        focusFirstTask();
    }

    const auto certain = std::ranges::count(tasks, Task::Kind::Certain, &Task::kind);
    m_applyAll->setEnabled(certain > 0);
    m_applyAll->setIconText(tr("Apply all %1 that are certain").arg(certain));
    m_applyAllButton->setVisible(certain > 1);
    const auto& together = m_advice->diagnosis.allCertain;
    m_applyAll->setToolTip(together ? tr("As one undo step; it %1").arg(shown(describe(together->effect)))
                                    : tr("As one undo step"));
    emit countChanged(std::ranges::count_if(tasks, &Task::needsAction));
}

void TodoPanel::addCards(QBoxLayout& layout, std::span<const Task> tasks)
{
    for (const Task& task : tasks) {
        auto* card = new TaskCard(m_document, m_advice, task);
        layout.addWidget(card);
        connect(card, &TaskCard::chosen, this, [this, side = task.side, row = task.row] {
            if (row != KeyTree::none && m_advice->comparison == m_document.comparison()) {
                emit rowChosen(side, row);
            }
        });
    }
}

void TodoPanel::addGroup(QBoxLayout& layout, Group group, const QString& text, std::span<const Task> tasks)
{
    if (tasks.empty()) {
        return;
    }
    const bool isOpen = m_openGroups.contains(group);
    auto* button = new QPushButton((isOpen ? "▾ " : "▸ ") + text);
    button->setObjectName("flat");
    layout.addWidget(button);
    connect(
        button, &QPushButton::clicked, this,
        [this, group] {
            if (m_openGroups.erase(group) == 0) {
                m_openGroups.insert(group);
            }
            refresh();
        },
        Qt::QueuedConnection);
    addCards(layout, isOpen ? tasks : std::span<const Task>());
}

void TodoPanel::focusFirstTask()
{
    if (auto* button = m_scroll->findChild<QPushButton*>()) {
        button->setFocus(Qt::ShortcutFocusReason);
    }
}

bool TodoPanel::eventFilter(QObject* /*watched*/, QEvent* event)
{
    if (event->type() == QEvent::Leave) {
        m_document.endPreview();
    } else if (const auto rules = event->type() == QEvent::Enter ? allCertain() : std::nullopt) {
        m_document.startPreview(*rules);
    }
    return false;
}

} // namespace ckptscope::gui
