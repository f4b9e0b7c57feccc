#include "app/gui/findings/task_card.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/findings/fix_button.h"

#include <QBoxLayout>
#include <QKeyEvent>

namespace ckptscope::gui {
namespace {

QString badgeOf(Task::Kind kind)
{
    return kind == Task::Kind::Certain    ? TaskCard::tr("certain")
           : kind == Task::Kind::Question ? TaskCard::tr("your call")
           : kind == Task::Kind::Doubt    ? TaskCard::tr("doubt")
                                          : QString();
}

QList<QPushButton*> buttonsFor(Document& document, const AdvicePtr& advice, const Task& task)
{
    QList<QPushButton*> buttons;
    const auto add = [&](const QString& text, const QString& tip, const std::function<void()>& act) {
        QPushButton* button = buttons.emplace_back(new QPushButton(text));
        button->setToolTip(plainToolTip(tip));
        button->setAutoDefault(true);
        QObject::connect(button, &QPushButton::clicked, &document, [&document, advice, act] {
            if (document.isCurrent(advice)) {
                act();
            }
        });
    };
    if (const auto rule = task.rule) {
        add(TaskCard::tr("Remove rule %1").arg(*rule + 1), ruleLine(advice->comparison->plan->rules[*rule]),
            [&document, rule] { document.removeRule(*rule); });
    }
    if (task.finding) {
        constexpr size_t mostButtons = 3;
        const size_t fixes = advice->diagnosis.findings[*task.finding].fixes.size();
        const size_t single = fixes > mostButtons ? 1 : fixes;
        for (size_t fix = 0; fix < std::min(single + 1, fixes); ++fix) {
            buttons << new FixButton(document, advice, *task.finding, fix, fix < single ? 1 : fixes - fix);
        }
    }
    if (const Doubt* doubt = task.doubt; doubt && task.kind == Task::Kind::Decided) {
        add(TaskCard::tr("Reopen"), TaskCard::tr("Take the decision back"),
            [&document, doubt] { document.reconsider(*doubt); });
    } else if (doubt) {
        add(task.isAlarming ? TaskCard::tr("Accept it all the same") : TaskCard::tr("Accept: I have checked this"),
            TaskCard::tr("The decision is saved with the rules, and lapses if these keys or their rules change."),
            [&document, doubt] { document.accept(*doubt); });
    }
    return buttons;
}

} // namespace

TaskCard::TaskCard(Document& document, const AdvicePtr& advice, const Task& task)
{
    const bool isNote = task.kind == Task::Kind::Note;
    setObjectName(isNote ? "note" : "suggestion");
    setProperty("tone", task.isAlarming ? "bad" : "");
    setAccessibleName(isNote ? task.why : task.title);
    setAccessibleDescription(task.keys + " " + task.why);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(8, isNote ? 0 : 6, 8, isNote ? 0 : 7);
    layout->setSpacing(3);
    if (!isNote) {
        auto* top = new QHBoxLayout;
        top->addWidget(wrappedLabel(task.title, "title"), 1);
        top->addWidget(
            plainLabel(badgeOf(task.kind),
                       task.kind == Task::Kind::Question || task.kind == Task::Kind::Doubt ? "warning" : "muted"),
            0, Qt::AlignTop);
        layout->addLayout(top);
    }
    if (!task.keys.isEmpty()) {
        QLabel* keys = wrappedLabel(task.keys, "");
        QFont font = keyFont();
        font.setPointSizeF(smallFont().pointSizeF());
        keys->setFont(font);
        layout->addWidget(keys);
    }
    layout->addWidget(wrappedLabel(task.why, task.isAlarming ? (isNote ? "bad" : "") : "muted"));

    const QList<QPushButton*> buttons = buttonsFor(document, advice, task);
    qsizetype letters = 0;
    std::ranges::for_each(buttons, [&letters](const QPushButton* button) { letters += button->text().size() + 4; });
    constexpr qsizetype mostInRow = 46;
    auto* box = new QBoxLayout(letters > mostInRow ? QBoxLayout::TopToBottom : QBoxLayout::LeftToRight);
    box->setContentsMargins(0, 2, 0, 0);
    for (QPushButton* button : buttons) {
        button->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed); // a long one must not widen every card
        button->installEventFilter(this);
        box->addWidget(button);
    }
    layout->addLayout(box);
}

/// The second half of a double click was not meant for the card that has just moved under the pointer.
bool TaskCard::eventFilter(QObject* /*watched*/, QEvent* event)
{
    return event->type() == QEvent::MouseButtonDblClick;
}

void TaskCard::mousePressEvent(QMouseEvent* /*event*/)
{
    emit chosen();
}

/// Gets the keys that its buttons have no use for.
void TaskCard::keyPressEvent(QKeyEvent* event)
{
    event->key() == Qt::Key_G ? emit chosen() : event -> ignore();
}

} // namespace ckptscope::gui
