#include "app/gui/dialogs/shortcuts_dialog.h"

#include "app/gui/common/widgets.h"

#include <QBoxLayout>
#include <QDialog>
#include <QHeaderView>
#include <QMenuBar>
#include <QTreeWidget>

namespace ckptscope::gui {

void showShortcuts(QMenuBar* menus)
{
    auto* list = new QTreeWidget;
    styleAsList(list, QObject::tr("Shortcuts"), {QObject::tr("Where"), QObject::tr("Keys"), QObject::tr("Do")});
    for (const QAction* title : menus->actions()) {
        for (const QAction* action : QMenu::menuInAction(title)->actions()) {
            if (!action->shortcut().isEmpty()) {
                new QTreeWidgetItem(list, {title->iconText(), action->shortcut().toString(QKeySequence::NativeText),
                                           action->text().remove('&')});
            }
        }
    }
    for (const char* line : {"Keys|Enter, Esc|Map to this row, cancel", "Keys|Shift+↓, Ctrl+Space|Select several rows",
                             "Keys|←, →, Tab|Close, open, go to the other side",
                             "To do|Enter, G|Apply the fix, go to its keys", "Values|S|Sort by the next column",
                             "Heatmap|+, −, 0|Zoom in, out, to fit", "Heatmap|Arrows, Enter|Move, show the element"}) {
        new QTreeWidgetItem(list, QObject::tr(line).split('|'));
    }
    list->header()->setSectionResizeMode(QHeaderView::ResizeToContents);

    auto* dialog = new QDialog(menus->window());
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(QObject::tr("Keyboard Shortcuts"));
    dialog->resize(540, 620);
    (new QVBoxLayout(dialog))->addWidget(list);
    dialog->open();
}

} // namespace ckptscope::gui
