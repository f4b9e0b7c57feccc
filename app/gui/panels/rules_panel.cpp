#include "app/gui/panels/rules_panel.h"

#include "app/gui/common/styled_text.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/rule_editor/rule_dialog.h"

#include <QBoxLayout>
#include <QDropEvent>
#include <QHeaderView>
#include <QTimer>
#include <QToolButton>
#include <QTreeWidget>

namespace ckptscope::gui {
namespace {

enum RulesColumn { NumberColumn, RuleColumn, HitsColumn };

/// Reports a drag instead of moving the item, since the document decides the order.
class ReorderableList : public QTreeWidget {
public:
    explicit ReorderableList(std::function<void(int, int)> moved) : m_moved(std::move(moved))
    {
        setDragDropMode(InternalMove);
    }

    /// Until then, no change to an item has it measured.
    void scheduleLayout() { scheduleDelayedItemsLayout(); }

protected:
    void dropEvent(QDropEvent* event) override
    {
        const QPoint position = event->position().toPoint();
        const QModelIndex under = indexAt(position);
        const int gap = under.isValid() ? under.row() + (position.y() > visualRect(under).center().y() ? 1 : 0)
                                        : topLevelItemCount();
        const int from = currentIndex().row();
        event->setDropAction(Qt::IgnoreAction);
        setState(NoState);
        viewport()->update();
        m_moved(from, gap > from ? gap - 1 : gap);
    }

private:
    std::function<void(int, int)> m_moved;
};

void fill(QTreeWidgetItem& item, size_t index, const Rule& rule, const Plan* plan)
{
    item.setFlags(Qt::ItemIsEnabled | Qt::ItemIsSelectable | Qt::ItemIsUserCheckable | Qt::ItemIsDragEnabled);
    item.setCheckState(NumberColumn, rule.enabled ? Qt::Checked : Qt::Unchecked);
    item.setText(NumberColumn, QString::number(index + 1));
    item.setForeground(NumberColumn, theme().muted);

    const QString problem = plan ? sentence(ruleProblem(*plan, index)) : QString();
    const bool isSuspect = !problem.isEmpty();
    const QString hits = plan ? QString::number(plan->outcomes[index].hits) : QString();
    const auto [verb, object] = ruleWords(rule);
    const StyledText text{{verb + " ", theme().muted, QFont()},
                          {object, rule.enabled ? theme().text : theme().muted, keyFont()},
                          {isSuspect ? "\n" + problem : "", theme().surplus, QFont()}};
    setWrapped(item, RuleColumn, text);
    item.setData(RuleColumn, Qt::AccessibleTextRole, ruleLine(rule) + " " + problem);
    item.setText(HitsColumn, !rule.enabled ? RulesPanel::tr("off") : isSuspect ? "⚠ " + hits : hits);
    item.setTextAlignment(HitsColumn, Qt::AlignRight | Qt::AlignVCenter);
    item.setForeground(HitsColumn, isSuspect ? theme().surplus : theme().muted);

    QStringList tip{ruleLine(rule), shown(rule.note), problem};
    tip.removeAll("");
    for (const int column : {NumberColumn, RuleColumn, HitsColumn}) {
        item.setToolTip(column, plainToolTip(tip.join('\n')));
    }
}

} // namespace

RulesPanel::RulesPanel(Document& document, QMenu* copyMenu)
    : m_document(document),
      m_list(new ReorderableList([this](int from, int to) { move(from, to); })),
      m_emptyHint(messageLabel("muted"))
{

    styleAsList(m_list, tr("Rules"), {tr("Number"), tr("Rule"), tr("Keys")});
    new WrappingDelegate(m_list, RuleColumn);
    m_list->setContextMenuPolicy(Qt::ActionsContextMenu);
    m_list->header()->hide();
    m_list->headerItem()->setText(NumberColumn, {}); // or it would set the width
    m_list->header()->setStretchLastSection(false);
    // Not by their contents, which would be measured again for each cell that is set.
    m_list->setColumnWidth(NumberColumn, fontMetrics().horizontalAdvance("000") + fontMetrics().height() * 2);
    m_list->setColumnWidth(HitsColumn, fontMetrics().horizontalAdvance("⚠ 000000") + 4);
    m_list->header()->setSectionResizeMode(RuleColumn, QHeaderView::Stretch);
    createActions();

    auto* top = new QHBoxLayout;
    top->setSpacing(4);
    for (QAction* action : {m_add, m_up, m_down, m_remove}) {
        QToolButton* button = buttonFor(action);
        button->setAccessibleName(action->text().remove('&'));
        top->addWidget(button);
    }
    QToolButton* copy = menuButton(copyMenu, tr("Copy the rules as"));
    copy->setText(tr("Copy as ▾"));
    top->addStretch();
    top->addWidget(copy);
    setStyleSheet("QToolButton { padding: 4px 6px; }");
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(8, 8, 6, 6);
    layout->addLayout(top);
    layout->addWidget(m_emptyHint);
    layout->addWidget(m_list, 1);

    connect(m_list, &QTreeWidget::doubleClicked, this, [this](const QModelIndex& index) { edit(index.row()); });
    connect(m_list, &QTreeWidget::currentItemChanged, this, &RulesPanel::enableActions);
    connect(m_list, &QTreeWidget::itemChanged, this, [this](QTreeWidgetItem* item) {
        setRuleEnabled(m_list->indexOfTopLevelItem(item), item->checkState(NumberColumn) == Qt::Checked);
    });
    connect(&document, &Document::rulesChanged, this, &RulesPanel::refresh);
    connect(&document, &Document::comparisonChanged, this, &RulesPanel::refresh);
    refresh();
}

void RulesPanel::createActions()
{
    const auto add = [this](const QString& text, const QString& brief, const QKeySequence& shortcut, auto act) {
        QAction* action = m_list->addAction(text, shortcut, this, act);
        action->setShortcutContext(Qt::WidgetShortcut);
        action->setIconText(brief);
        action->setToolTip(QString(text).remove('&'));
        return action;
    };
    m_add = add(tr("&Add Rule…"), tr("+ Add"), tr("Ctrl+N"), [this] { edit(m_list->topLevelItemCount()); });
    m_add->setShortcutContext(Qt::WindowShortcut);
    m_edit = add(tr("&Edit Rule…"), tr("Edit"), Qt::Key_Return, [this] { edit(current()); });
    m_up = add(tr("Move Rule &Up"), "↑", tr("Ctrl+Up"), [this] { move(current(), current() - 1); });
    m_down = add(tr("Move Rule &Down"), "↓", tr("Ctrl+Down"), [this] { move(current(), current() + 1); });
    m_remove = add(tr("&Remove Rule"), "✕", QKeySequence::Delete, [this] { m_document.removeRule(current()); });
}

void RulesPanel::refresh()
{
    const Rules& rules = m_document.rules();
    const PlanPtr& plan = m_document.comparison()->plan;
    const bool isCurrent = plan && plan->rules == rules;
    {
        // Items are reused, as this may be called from one's own change signal.
        const QSignalBlocker blocker(m_list);
        static_cast<ReorderableList*>(m_list)->scheduleLayout();
        while (m_list->topLevelItemCount() > std::ssize(rules)) {
            delete m_list->takeTopLevelItem(m_list->topLevelItemCount() - 1);
        }
        for (size_t i = 0; i < rules.size(); ++i) {
            QTreeWidgetItem* item = m_list->topLevelItem(static_cast<int>(i));
            fill(item ? *item : *new QTreeWidgetItem(m_list), i, rules[i], isCurrent ? plan.get() : nullptr);
        }
    }
    m_list->doItemsLayout();
    const Rules before = std::exchange(m_listed, rules);
    if (rules.size() > before.size()) {
        m_list->setCurrentItem(
            m_list->topLevelItem(static_cast<int>(std::ranges::mismatch(rules, before).in1 - rules.begin())));
    }
    // Again once their outcomes are known, which may add lines above it.
    if (std::exchange(m_awaitsPlan, !isCurrent) || rules != before) {
        m_list->scrollToItem(m_list->currentItem());
    }
    showMessage(m_emptyHint,
                rules.empty() ? tr("None yet. Mapping and excluding add rules here, and they apply from the top down.")
                              : "");
    enableActions();
}

void RulesPanel::focusList()
{
    m_list->setFocus();
}

int RulesPanel::current() const
{
    return m_list->currentIndex().row();
}

void RulesPanel::enableActions()
{
    m_edit->setEnabled(current() >= 0);
    m_remove->setEnabled(current() >= 0);
    m_up->setEnabled(current() > 0);
    m_down->setEnabled(current() >= 0 && current() + 1 < m_list->topLevelItemCount());
}

void RulesPanel::edit(int index)
{
    if (index < std::ssize(m_document.rules())) {
        RuleDialog::edit(m_document, index, window());
    } else {
        RuleDialog::add(m_document, index, {{MapRule{}}}, window());
    }
}

void RulesPanel::move(int from, int to)
{
    Rules rules = m_document.rules();
    const Rule rule = rules[from];
    rules.erase(rules.begin() + from);
    rules.insert(rules.begin() + to, rule);
    m_document.editRules(tr("move %1").arg(ruleLine(rule)), std::move(rules));
    m_list->setCurrentItem(m_list->topLevelItem(to));
}

void RulesPanel::showEvent(QShowEvent* /*event*/)
{
    // Later, once the rules have been wrapped to the width that the list now has.
    QTimer::singleShot(0, this, [this] { m_list->scrollToItem(m_list->currentItem()); });
}

void RulesPanel::setRuleEnabled(int index, bool enabled)
{
    Rules rules = m_document.rules();
    rules[index].enabled = enabled;
    const QString label = (enabled ? tr("switch on %1") : tr("switch off %1")).arg(ruleLine(rules[index]));
    m_document.editRules(label, std::move(rules));
}

} // namespace ckptscope::gui
