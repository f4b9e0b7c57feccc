#pragma once

#include "app/gui/compare/key_view.h"
#include "app/gui/document/document.h"

namespace ckptscope::gui {

class Pointer;

/// What can be done to the selected row, as actions and as a context menu.
class RowCommands : public QObject {
    Q_OBJECT

public:
    RowCommands(Document& document, const QList<KeyView*>& views, Pointer* pointer, QObject* parent);

    /// For the menu bar.
    QList<QAction*> editActions() const { return {m_fix, m_mark, m_rename, m_exclude, m_copyKey, m_copyKeys}; }
    QList<QAction*> viewActions() const { return {m_inspect, m_fold}; }

    /// They act on this row, which is the view's current one.
    void setRow(KeyView* view, const Picked& picked);
    void showMenu(QPoint position);

signals:
    void fixWanted();
    void inspectionWanted();

private:
    void copyKeys(bool everyKey) const;

    Document& m_document;
    KeyView* m_view;
    Pointer* m_pointer;
    Picked m_picked;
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
