#include "app/gui/values/health_panel.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/styled_text.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "core/text/wording.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QPushButton>
#include <QTreeWidget>

namespace ckptscope::gui {
namespace {

enum HealthColumn { KindColumn, WhereColumn, WhatColumn };
constexpr size_t mostLines = 300;

QString introduction()
{
    return HealthPanel::tr("Reads every byte: files, zip CRCs, NaN and Inf, and master weights against their copies.");
}

} // namespace

HealthPanel::HealthPanel(Document& document)
    : m_document(document), m_stop(new QPushButton(tr("Stop"))), m_status(new ElidedLabel), m_list(new QTreeWidget)
{
    styleAsList(m_list, tr("Health"), {tr("Status"), tr("Where"), tr("What")});
    for (const HealthColumn column : {WhereColumn, WhatColumn}) {
        new WrappingDelegate(m_list, column);
        m_list->header()->setSectionResizeMode(column, QHeaderView::Stretch);
    }
    m_status->setAccessibleName(tr("Result of the check"));
    auto* top = new QHBoxLayout;
    for (const Side side : bothSides) {
        top->addWidget(m_run[side] = new QPushButton(tr("Check the %1").arg(nameOf(side))));
        connect(m_run[side], &QPushButton::clicked, this, [this, side] { start(side); });
    }
    top->addWidget(m_stop);
    top->addWidget(m_status, 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(6, 6, 4, 4);
    layout->addLayout(top);
    layout->addWidget(m_list);

    connect(m_stop, &QPushButton::clicked, this, [this] { clear(tr("Stopped.")); });
    connect(m_list, &QTreeWidget::itemSelectionChanged, this,
            [this] { goTo(m_list->indexOfTopLevelItem(m_list->selectedItems().value(0))); });
    connect(&document, &Document::sidesChanged, this, &HealthPanel::refresh);
    connect(themeEvents(), &ThemeEvents::changed, this, &HealthPanel::showHealth);
    clear(introduction());
    refresh();
}

void HealthPanel::refresh()
{
    for (const Side side : bothSides) {
        const CheckpointPtr& checkpoint = m_document.opened(side).checkpoint;
        m_run[side]->setEnabled(checkpoint && checkpoint->hasValues());
        m_run[side]->setVisible(side == Side::Checkpoint || m_run[side]->isEnabled());
    }
    if (m_checked && m_checked != m_document.opened(m_side).checkpoint) {
        clear(introduction());
    }
}

void HealthPanel::clear(const QString& status)
{
    m_job.cancel();
    m_checked.reset();
    m_health.reset();
    m_stop->hide();
    m_list->clear();
    m_status->setFullText(status);
}

void HealthPanel::start(Side side)
{
    if (!m_run[side]->isEnabled()) {
        return;
    }
    clear(tr("Checking…"));
    m_side = side;
    m_checked = m_document.opened(side).checkpoint;
    m_stop->show();
    m_job.start(
        [checkpoint = m_checked](const Work& work) { return checkHealth(*checkpoint, work); },
        [this](const Health& health) {
            m_stop->hide();
            m_health = health;
            showHealth();
        },
        [this](const std::exception& error) { clear("⚠ " + failureText(error)); },
        [this](double share) { m_status->setFullText(tr("Checking… %1%").arg(static_cast<int>(share * 100))); });
}

void HealthPanel::showHealth()
{
    if (!m_health) {
        return;
    }
    const std::span entries(m_health->entries);
    const int64_t problems = m_health->problems();
    m_status->setFullText(tr("%1 in the %2. %3.")
                              .arg(problems == 0 ? tr("✓ No problems") : "✗ " + shown(counted(problems, "problem")),
                                   nameOf(m_side), shown(m_health->coverage())));
    m_list->clear();
    for (const HealthEntry& entry : entries.first(std::min(entries.size(), mostLines))) {
        auto* item = new QTreeWidgetItem(m_list, {entry.isProblem ? tr("✗ problem") : tr("note")});
        item->setForeground(KindColumn, entry.isProblem ? theme().bad : theme().muted);
        const QString file = entry.file.empty() ? "" : shown(entry.file) + (entry.keys.empty() ? "" : "\n");
        setWrapped(*item, WhereColumn,
                   {{file, theme().muted, font()}, {shown(listSome(entry.keys, 4)), theme().text, keyFont()}});
        setWrapped(*item, WhatColumn, {{sentence(entry.text), theme().text, font()}});
    }
    if (entries.size() > mostLines) {
        auto* rest = new QTreeWidgetItem(
            m_list, {tr("and %1 more, which `ckptscope check --json` lists").arg(entries.size() - mostLines)});
        rest->setFirstColumnSpanned(true);
    }
}

void HealthPanel::goTo(int entry)
{
    const Opened& opened = m_document.comparison()->sides[m_side];
    if (entry >= 0 && m_health && opened.checkpoint == m_checked && !m_health->entries[entry].keys.empty()) {
        if (const int row = opened.tree->find(m_health->entries[entry].keys[0]); row != KeyTree::none) {
            emit rowChosen(m_side, row);
        }
    }
}

} // namespace ckptscope::gui
