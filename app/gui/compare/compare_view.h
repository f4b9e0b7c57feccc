#pragma once

#include "app/gui/compare/aligned/change_bars.h"
#include "app/gui/compare/key_view.h"
#include "app/gui/document/document.h"

#include <QFrame>

class QStackedWidget;

namespace ckptscope::gui {

class AlignedView;
class FilterBar;
class MappingBar;
class Pointer;
class RowCommands;
class TwoTrees;

enum class Mode { Map, Values, Inspect };

/// The keys, in whichever view suits the mode, with their filters and all that can be done to them.
class CompareView : public QFrame {
    Q_OBJECT

public:
    explicit CompareView(Document& document);

    void setMode(Mode mode);
    /// The side that Inspect shows.
    Side inspectedSide() const;
    /// Of the present plan, or null.
    void setChanges(Changes changes);
    /// Selects a row, lifting the filter if that hides it. The top selects nothing.
    void goTo(Side side, int row);
    /// Once the view has its new size.
    void keepCurrentInView();
    void focusKeys();
    void focusSearch();
    /// For a moment, and not about the selected row.
    void say(const QString& text);

    const RowCommands* rowCommands() const { return m_commands; }
    /// For the menu bar; null stands for a separator.
    const QList<QAction*>& viewActions() const { return m_viewActions; }

signals:
    /// `mayDrag` while the mouse button that picked it is down.
    void picked(const Picked& picked, bool mayDrag);
    void inspectionWanted();
    /// By the user's choice of a view that only Map has.
    void mapWanted();

private:
    void createStepActions();
    void createViewChoices();
    QAction* addSetting(const QString& text, const QString& name);
    void arrange();
    void refresh();
    void showPreview();
    void announcePick();

    Document& m_document;
    AlignedView* m_aligned;
    TwoTrees* m_trees;
    QStackedWidget* m_stack;
    /// The one of those two that is shown. The other is not kept up to date.
    KeyView* m_view;
    FilterBar* m_filters;
    MappingBar* m_bar;
    Pointer* m_pointer;
    RowCommands* m_commands;

    QList<QAction*> m_viewActions;
    QAction* m_showTrees = nullptr;
    QAction* m_fold = nullptr;
    PerSide<QAction*> m_inspectSide;
    QWidget* m_viewChoice = nullptr;
    QWidget* m_sideChoice = nullptr;

    Mode m_mode = Mode::Map;
    Changes m_changes;
    MarksPtr m_marks = std::make_shared<Marks>();
    /// Of the rows behind the selected one, that which was asked for.
    std::pair<Side, int> m_exact{Side::Model, KeyTree::none};
};

} // namespace ckptscope::gui
