#include "app/gui/compare/row_commands.h"

#include "app/gui/compare/exclusion.h"
#include "app/gui/compare/gutter_fix.h"
#include "app/gui/compare/pointer.h"
#include "app/gui/compare/row_rules.h"

#include <QApplication>
#include <QClipboard>
#include <QMenu>

namespace ckptscope::gui {

RowCommands::RowCommands(Document& document, const PerSide<KeyTreeView*>& views, Pointer* pointer, GutterFix* fix,
                         QObject* parent)
    : QObject(parent), m_document(document), m_views(views), m_pointer(pointer)
{
    const auto add = [this](const QString& text, const QKeySequence& shortcut, const std::function<void(int)>& act) {
        auto* action = new QAction(text, this);
        action->setShortcut(shortcut);
        action->setShortcutContext(Qt::WidgetShortcut);
        connect(action, &QAction::triggered, this, [this, act] { act(view().currentRow()); });
        for (const Side side : bothSides) {
            m_views[side]->addAction(action);
        }
        return action;
    };
    m_fix = add(tr("&Apply the Row’s Fix"), tr("Ctrl+."), [fix](int /*row*/) { fix->apply(); });
    m_mark = add(tr("&Mark for Mapping"), Qt::Key_Space, [this](int row) { m_pointer->mark(m_side, row); });
    m_exclude = add(tr("E&xclude"), QKeySequence::Delete, [this](int row) {
        // A filter may hide most of a scope, so first the menu says how many keys it has.
        if (view().isFiltered() && !(*view().keys().tree())[row].isKey()) {
            showMenu(view().visualRect(view().currentIndex()).center());
        } else {
            excludeRow(m_document, view().keys(), row);
        }
    });
    m_rename = add(tr("&Rename…"), Qt::Key_F2, [this](int row) { renameRow(m_document, view().keys(), row, &view()); });
    m_copyKey = add(tr("&Copy Key"), QKeySequence::Copy, [this](int /*row*/) { copyKeys(false); });
    m_copyKeys = add(tr("Copy E&very Key in the Row"), tr("Ctrl+Shift+C"), [this](int /*row*/) { copyKeys(true); });
    m_inspect = add(tr("&Inspect the Tensor…"), tr("Ctrl+I"), [this](int /*row*/) { emit inspectionWanted(); });
    m_inspect->setShortcutContext(Qt::WindowShortcut);
    m_fold = add({}, tr("Ctrl+U"), [this](int row) { view().toggleFold(row); });
    setSide(m_side);
}

void RowCommands::setSide(Side side)
{
    m_side = side;
    const Comparison& comparison = *m_document.comparison();
    const int row = view().currentRow();
    const bool hasRow = row != KeyTree::none;
    m_fix->setEnabled(hasRow && view().keys().stateOf(row).statuses.onlyProblems());
    m_mark->setEnabled(hasRow && comparison.hasBothSides());
    m_exclude->setEnabled(hasRow && (side == Side::Checkpoint || !comparison.showsResult()));
    m_rename->setEnabled(hasRow && side == Side::Checkpoint);
    m_copyKey->setEnabled(hasRow);
    m_copyKeys->setEnabled(hasRow);
    m_inspect->setEnabled(hasRow && (*view().keys().tree())[row].isKey());
    const int foldRow = view().foldRowAbove(row);
    m_fold->setEnabled(foldRow != KeyTree::none);
    m_fold->setText(foldRow != KeyTree::none && !view().keys().layout().foldAt(foldRow) ? tr("Fold the &Layers Again")
                                                                                        : tr("Show Single &Layers"));
}

void RowCommands::copyKeys(bool everyKey) const
{
    const KeyTreeModel& keys = view().keys();
    QStringList lines;
    for (const int row : view().pickedRows().empty() ? std::vector{view().currentRow()} : view().pickedRows()) {
        if (!everyKey) {
            lines << QString::fromStdString(keys.layout().nameOf(row));
            continue;
        }
        for (const int alike : keys.layout().rowsBehind(row)) {
            for (const size_t weight : keys.tree()->weightsUnder(alike)) {
                if (const int key = keys.tree()->rowOfWeight(weight); keys.indexOf(key).isValid()) {
                    lines << QString::fromStdString((*keys.tree())[key].path);
                }
            }
        }
    }
    QApplication::clipboard()->setText(lines.join('\n'));
}

void RowCommands::showMenu(QPoint position)
{
    const int row = view().currentRow();
    if (row == KeyTree::none) {
        return;
    }
    auto* menu = new QMenu(&view());
    menu->setAttribute(Qt::WA_DeleteOnClose);
    if (m_exclude->isEnabled()) {
        addExclusionActions(*menu, m_document, view().keys(), row);
        menu->addSeparator();
    }
    addTransformActions(*menu, m_document, view().keys(), row);
    if (const QString verb = m_pointer->groupVerb(); !verb.isEmpty()) {
        menu->addAction(tr("%1 the Selected Rows…").arg(verb), m_pointer, &Pointer::confirm);
    }
    const bool endsMapping = m_pointer->isMarked(opposite(m_side));
    if (endsMapping) {
        menu->addAction(tr("Map the Marked Row Here"), m_mark, &QAction::trigger);
    }
    for (QAction* action : {m_rename, m_mark, m_inspect, m_fold, m_copyKey, m_copyKeys}) {
        if (action->isEnabled() && (action != m_mark || !endsMapping)) {
            menu->addAction(action);
        }
    }
    menu->popup(view().viewport()->mapToGlobal(position));
}

} // namespace ckptscope::gui
