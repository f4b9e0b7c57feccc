#pragma once

#include "app/gui/compare/key_tree_view.h"
#include "app/gui/document/document.h"

class QMenu;

namespace ckptscope::gui {

class ConnectorStrip;
class FilterBar;
class Pointer;

/// The two trees with their headers, filters and connectors, kept in step.
class CompareView : public QWidget {
    Q_OBJECT

public:
    CompareView(Document& document, const PerSide<QMenu*>& openMenus);

    KeyTreeView* view(Side side) const { return m_views[side]; }
    /// Selects a row, lifting the filter if that hides it.
    void goTo(Side side, int row);
    void focusSearch();
    /// What can be done to the selected row, for the menu bar.
    QList<QAction*> rowActions() const { return {m_mark, m_rename, m_exclude, m_copyKey}; }

signals:
    /// The row is KeyTree::none if nothing is selected.
    void selected(Side side, int row);

private:
    void connectView(Side side);
    void createActions();
    void refresh();
    void select(Side side, int row);
    void showPartner(bool bringLevel);
    void mirrorExpansion(Side side, const QModelIndex& index, bool open);
    void showContextMenu(Side side, QPoint position);

    Document& m_document;
    PerSide<KeyTreeView*> m_views;
    ConnectorStrip* m_strip;
    FilterBar* m_filters;
    Pointer* m_pointer = nullptr;
    QAction* m_mark = nullptr;
    QAction* m_rename = nullptr;
    QAction* m_exclude = nullptr;
    QAction* m_copyKey = nullptr;
    Side m_activeSide = Side::Checkpoint;
    /// While one view is being made to follow the other, so that it does not answer back.
    bool m_following = false;
};

} // namespace ckptscope::gui
