#include "app/gui/panels/rules_panel.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/rule_editor/rule_dialog.h"

#include <QBoxLayout>
#include <QDropEvent>
#include <QHeaderView>
#include <QPainter>
#include <QStyledItemDelegate>
#include <QToolButton>
#include <QTreeWidget>

namespace ckptscope::gui {
namespace {

enum Column { KindColumn, RuleColumn, HitsColumn };

constexpr int problemRole = Qt::UserRole;

/// Draws what is wrong with a rule below it.
class RuleDelegate : public QStyledItemDelegate {
public:
    explicit RuleDelegate(QTreeWidget* list) : QStyledItemDelegate(list), m_list(list) {}

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override
    {
        QStyledItemDelegate::paint(painter, option, index);
        painter->save();
        painter->setPen(theme().surplus);
        painter->drawText(
            option.rect.adjusted(margin, option.rect.height() - problemHeight(index) - margin, -margin, 0), wrapping,
            index.data(problemRole).toString());
        painter->restore();
    }

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override
    {
        return QStyledItemDelegate::sizeHint(option, index) + QSize(0, problemHeight(index));
    }

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override
    {
        QStyledItemDelegate::initStyleOption(option, index);
        if (problemHeight(index) > 0) {
            option->displayAlignment = Qt::AlignLeft | Qt::AlignTop;
        }
    }

private:
    static constexpr int margin = 3;
    static constexpr int wrapping = Qt::TextWordWrap;

    int problemHeight(const QModelIndex& index) const
    {
        const QString problem = index.data(problemRole).toString();
        const QRect column(0, 0, m_list->columnWidth(RuleColumn) - 2 * margin, 0);
        return problem.isEmpty() ? 0 : m_list->fontMetrics().boundingRect(column, wrapping, problem).height();
    }

    QTreeWidget* m_list;
};

/// Reports a drag instead of moving the item, since the document decides the order.
class ReorderableList : public QTreeWidget {
public:
    explicit ReorderableList(std::function<void(int, int)> moved) : m_moved(std::move(moved))
    {
        setDragDropMode(InternalMove);
    }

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
    item.setCheckState(KindColumn, rule.enabled ? Qt::Checked : Qt::Unchecked);
    item.setText(KindColumn, QString("%1 %2").arg(index + 1).arg(shown(kindName(rule))));
    item.setForeground(KindColumn, theme().muted);
    // A long rule takes two lines, and each loses its front: the end of a key says the most.
    constexpr qsizetype longestLine = 26;
    QString text = shown(describe(rule));
    item.setText(RuleColumn, text.size() > longestLine ? text.replace(" → ", " →\n") : text);
    item.setFont(RuleColumn, keyFont());
    item.setForeground(RuleColumn, rule.enabled ? theme().text : theme().muted);

    const QString problem = plan ? sentence(ruleProblem(*plan, index)) : QString();
    const bool isSuspect = !problem.isEmpty();
    const QString hits = plan ? QString::number(plan->outcomes[index].hits) : QString();
    item.setData(RuleColumn, problemRole, problem);
    item.setText(HitsColumn, !rule.enabled ? RulesPanel::tr("off") : isSuspect ? "⚠ " + hits : hits);
    item.setTextAlignment(HitsColumn, Qt::AlignRight | Qt::AlignVCenter);
    item.setForeground(HitsColumn, isSuspect ? theme().surplus : theme().muted);

    QStringList tip{ruleLine(rule), shown(rule.note), problem};
    tip.removeAll("");
    for (const Column column : {KindColumn, RuleColumn, HitsColumn}) {
        item.setToolTip(column, plainToolTip(tip.join('\n')));
    }
}

} // namespace

RulesPanel::RulesPanel(Document& document, QMenu* copyMenu)
    : m_document(document),
      m_list(new ReorderableList([this](int from, int to) { move(from, to); })),
      m_emptyHint(messageLabel("muted"))
{
    setObjectName("card");
    styleAsList(m_list, tr("Rules"), {tr("Kind"), tr("Rule"), tr("Keys")});
    m_list->setTextElideMode(Qt::ElideLeft);
    m_list->setUniformRowHeights(false);
    m_list->setVerticalScrollMode(QAbstractItemView::ScrollPerPixel);
    m_list->setItemDelegateForColumn(RuleColumn, new RuleDelegate(m_list));
    connect(m_list->header(), &QHeaderView::sectionResized, m_list, &QTreeWidget::doItemsLayout, Qt::QueuedConnection);
    m_list->setContextMenuPolicy(Qt::ActionsContextMenu);
    m_list->header()->hide();
    m_list->header()->setStretchLastSection(false);
    m_list->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    m_list->header()->setSectionResizeMode(RuleColumn, QHeaderView::Stretch);
    createActions();

    auto* top = new QHBoxLayout;
    top->setSpacing(4);
    top->addWidget(plainLabel(tr("Rules"), "title"), 1);
    for (QAction* action : {m_up, m_down, m_remove, m_add}) {
        QToolButton* button = buttonFor(action);
        button->setAccessibleName(action->text().remove('&'));
        top->addWidget(button);
    }
    QToolButton* copy = menuButton(copyMenu, tr("Copy the rules as"));
    copy->setText(tr("Copy as ▾"));
    top->addWidget(copy);
    setStyleSheet("QToolButton { padding: 4px 6px; }");
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(10, 6, 6, 6);
    layout->addLayout(top);
    layout->addWidget(m_emptyHint);
    layout->addWidget(m_list, 1);

    connect(m_list, &QTreeWidget::doubleClicked, this, [this](const QModelIndex& index) { edit(index.row()); });
    connect(m_list, &QTreeWidget::currentItemChanged, this, &RulesPanel::enableActions);
    connect(m_list, &QTreeWidget::itemChanged, this, [this](QTreeWidgetItem* item) {
        setRuleEnabled(m_list->indexOfTopLevelItem(item), item->checkState(KindColumn) == Qt::Checked);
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
    m_remove = add(tr("&Remove Rule"), "✕", QKeySequence::Delete, [this] { remove(current()); });
}

void RulesPanel::refresh()
{
    const Rules& rules = m_document.rules();
    const PlanPtr& plan = m_document.comparison()->plan;
    const bool isCurrent = plan && plan->rules == rules;
    {
        // Items are reused, as this may be called from one's own change signal.
        const QSignalBlocker blocker(m_list);
        while (m_list->topLevelItemCount() > std::ssize(rules)) {
            delete m_list->takeTopLevelItem(m_list->topLevelItemCount() - 1);
        }
        for (size_t i = 0; i < rules.size(); ++i) {
            QTreeWidgetItem* item = m_list->topLevelItem(static_cast<int>(i));
            fill(item ? *item : *new QTreeWidgetItem(m_list), i, rules[i], isCurrent ? plan.get() : nullptr);
        }
    }
    m_list->doItemsLayout();
    showMessage(m_emptyHint,
                rules.empty() ? tr("None yet. Mapping and excluding add rules here, and they apply from the top down.")
                              : "");
    enableActions();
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

void RulesPanel::remove(int index)
{
    Rules rules = m_document.rules();
    const QString label = tr("remove %1").arg(ruleLine(rules[index]));
    rules.erase(rules.begin() + index);
    m_document.editRules(label, std::move(rules));
}

void RulesPanel::setRuleEnabled(int index, bool enabled)
{
    Rules rules = m_document.rules();
    rules[index].enabled = enabled;
    const QString label = (enabled ? tr("switch on %1") : tr("switch off %1")).arg(ruleLine(rules[index]));
    m_document.editRules(label, std::move(rules));
}

} // namespace ckptscope::gui
