#include "app/gui/compare/pointing/row_commands.h"

#include "app/gui/compare/pointing/exclusion.h"
#include "app/gui/compare/pointing/pointer.h"
#include "app/gui/compare/pointing/row_rules.h"

#include <QApplication>
#include <QClipboard>
#include <QMenu>

namespace ckptscope::gui {

RowCommands::RowCommands(Document& document, const QList<KeyView*>& views, Pointer* pointer, QObject* parent)
    : QObject(parent), m_document(document), m_view(views.front()), m_pointer(pointer)
{
    const auto add = [&](const QString& text, const QKeySequence& shortcut, const std::function<void()>& act) {
        auto* action = new QAction(text, this);
        action->setShortcut(shortcut);
        action->setShortcutContext(Qt::WidgetShortcut);
        connect(action, &QAction::triggered, this, act);
        for (const KeyView* view : views) {
            std::ranges::for_each(view->lists(), [action](QWidget* list) { list->addAction(action); });
        }
        return action;
    };
    m_fix = add(tr("&Apply the Row’s Fix"), tr("Ctrl+."), [this] { emit fixWanted(); });
    m_mark = add(tr("&Mark for Mapping"), Qt::Key_Space, [this] { m_pointer->mark(); });
    m_exclude = add(tr("E&xclude"), QKeySequence::Delete, [this] { excludeRow(m_document, m_picked); });
    m_rename = add(tr("&Rename…"), Qt::Key_F2, [this] { renameRow(m_document, m_picked, m_view); });
    m_copyKey = add(tr("&Copy Key"), QKeySequence::Copy, [this] { copyKeys(false); });
    m_copyKeys = add(tr("Copy E&very Key in the Row"), tr("Ctrl+Shift+C"), [this] { copyKeys(true); });
    m_inspect = add(tr("&Inspect the Tensor…"), tr("Ctrl+I"), [this] { emit inspectionWanted(); });
    m_inspect->setShortcutContext(Qt::WindowShortcut);
    m_fold = add({}, tr("Ctrl+U"), [this] { m_view->toggleFold(); });
    setRow(m_view, {});
}

void RowCommands::setRow(KeyView* view, const Picked& picked)
{
    m_view = view;
    m_picked = picked;
    const bool isSource = picked.side == Side::Checkpoint;
    m_fix->setEnabled(picked.isRow());
    m_mark->setEnabled(picked.row != KeyTree::none && picked.comparison->hasBothSides());
    m_exclude->setEnabled(picked.isRow() && (isSource || !picked.comparison->showsResult()));
    m_rename->setEnabled(picked.isRow() && isSource);
    m_copyKey->setEnabled(picked.isRow());
    m_copyKeys->setEnabled(picked.row != KeyTree::none);
    m_inspect->setEnabled(picked.isKey());
    const std::optional<bool> isUnfolded = view->isUnfolded();
    m_fold->setEnabled(isUnfolded.has_value());
    m_fold->setText(isUnfolded == true ? tr("Fold the &Layers Again") : tr("Show Single &Layers"));
}

void RowCommands::copyKeys(bool everyKey) const
{
    const Side side = m_picked.side;
    const KeyTree& tree = *m_picked.comparison->sides[side].tree;
    QStringList lines;
    for (const Picked& picked : m_view->selectedCount(side) > 1 ? m_view->selection(side) : std::vector{m_picked}) {
        if (!everyKey) {
            lines << QString::fromStdString(picked.foldedName);
            continue;
        }
        for (const int alike : picked.alike) {
            for (const size_t weight : tree.weightsUnder(alike)) {
                if (const int key = tree.rowOfWeight(weight); m_view->shows(side, key)) {
                    lines << QString::fromStdString(tree[key].path);
                }
            }
        }
    }
    QApplication::clipboard()->setText(lines.join('\n'));
}

void RowCommands::showMenu(QPoint position)
{
    if (m_picked.row == KeyTree::none) {
        return;
    }
    auto* menu = new QMenu(m_view);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    if (m_exclude->isEnabled()) {
        addExclusionActions(*menu, m_document, m_picked);
        menu->addSeparator();
    }
    addTransformActions(*menu, m_document, m_picked);
    if (const QString verb = m_pointer->groupVerb(); !verb.isEmpty()) {
        menu->addAction(tr("%1 the Selected Rows…").arg(verb), m_pointer, &Pointer::confirm);
    }
    const bool endsMapping = m_pointer->isMarked(opposite(m_picked.side));
    if (endsMapping) {
        menu->addAction(tr("Map the Marked Row Here"), m_mark, &QAction::trigger);
    }
    for (QAction* action : {m_rename, m_mark, m_inspect, m_fold, m_copyKey, m_copyKeys}) {
        if (action->isEnabled() && (action != m_mark || !endsMapping)) {
            menu->addAction(action);
        }
    }
    menu->popup(position);
}

} // namespace ckptscope::gui
