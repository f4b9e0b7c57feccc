#pragma once

#include "app/gui/compare/key_tree_view.h"
#include "app/gui/document/document.h"

namespace ckptscope::gui {

class GutterFix;
class Pointer;

/// What can be done to the selected row, as actions and as a context menu.
class RowCommands : public QObject {
    Q_OBJECT

public:
    RowCommands(Document& document, const PerSide<KeyTreeView*>& views, Pointer* pointer, GutterFix* fix,
                QObject* parent);

    /// For the menu bar.
    QList<QAction*> editActions() const { return {m_fix, m_mark, m_rename, m_exclude, m_copyKey, m_copyKeys}; }
    QList<QAction*> viewActions() const { return {m_inspect, m_fold}; }

    /// They act on this side's current row.
    void setSide(Side side);
    void showMenu(QPoint position);

signals:
    void inspectionWanted();

private:
    KeyTreeView& view() const { return *m_views[m_side]; }
    void copyKeys(bool everyKey) const;

    Document& m_document;
    PerSide<KeyTreeView*> m_views;
    Pointer* m_pointer;
    Side m_side = Side::Checkpoint;
    QAction* m_fix;
    QAction* m_mark;
    QAction* m_rename;
    QAction* m_exclude;
    QAction* m_copyKey;
    QAction* m_copyKeys;
    QAction* m_inspect;
    QAction* m_fold;
};

} // namespace ckptscope::gui
