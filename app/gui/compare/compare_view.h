#pragma once

#include "app/gui/compare/key_tree_view.h"
#include "app/gui/document/document.h"
#include "app/gui/document/picked.h"

class QGridLayout;
class QMenu;

namespace ckptscope::gui {

class ConnectorStrip;
class FilterBar;
class GutterFix;
class InspectionPane;
class MappingBar;
class Pointer;
class RowCommands;

/// The two trees with their headers, filters and connectors, kept in step.
class CompareView : public QWidget {
    Q_OBJECT

public:
    CompareView(Document& document, const PerSide<QMenu*>& openMenus);

    KeyTreeView* view(Side side) const { return m_views[side]; }
    /// Selects a row, lifting the filter if that hides it. The top selects nothing.
    void goTo(Side side, int row);
    void focusSearch();
    /// Whether one side is empty, and shows the other's sizes and values.
    bool isInspecting() const { return m_emptySide.has_value(); }
    const RowCommands* rowCommands() const { return m_commands; }
    /// For the menu bar; null stands for a separator.
    const QList<QAction*>& viewActions() const { return m_viewActions; }

signals:
    void picked(const Picked& picked);
    void contentsChanged(const ComparisonPtr& comparison, const KeyFilter& filter);
    void inspectionWanted();

private:
    void connectView(Side side);
    void createViewActions();
    void refresh();
    void arrangeSides();
    void select(Side side, int row);
    void showPartner(bool bringLevel);
    void announcePick();
    /// A row's partner, unless that is a wider scope with others to show.
    int mutualPartner(Side side, int row) const;
    void mirrorExpansion(Side side, const QModelIndex& index, bool open);

    Document& m_document;
    PerSide<KeyTreeView*> m_views;
    QGridLayout* m_grid;
    ConnectorStrip* m_strip;
    FilterBar* m_filters;
    MappingBar* m_bar;
    InspectionPane* m_pane;
    GutterFix* m_fix;
    Pointer* m_pointer;
    RowCommands* m_commands;
    QList<QAction*> m_viewActions;
    QAction* m_scrollTogether = nullptr;
    std::optional<Side> m_emptySide;
    /// Of the rows behind the selected one, that which was asked for.
    int m_exactRow = KeyTree::none;
    Side m_activeSide = Side::Checkpoint;
    /// While one view is being made to follow the other, so that it does not answer back.
    bool m_following = false;
};

} // namespace ckptscope::gui
