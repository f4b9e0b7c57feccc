#pragma once

#include "app/gui/document/document.h"

#include <QMainWindow>

class QLabel;
class QStackedWidget;

namespace ckptscope::gui {

class CompareView;
class FileCommands;
class RuleCommands;
class RulesPanel;
class SuggestionsPanel;

/// Puts the panels and the menus around one Document.
class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    explicit MainWindow(Document& document);

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    QMenu* createOpenMenu(Side side);
    void createActions();
    QWidget* createWorkspace();
    void createMenus();
    void refresh();

    Document& m_document;
    FileCommands* m_files;
    RuleCommands* m_ruleCommands;
    PerSide<QMenu*> m_openMenus;
    QAction* m_example = nullptr;
    QAction* m_export = nullptr;
    QAction* m_undo = nullptr;
    QAction* m_redo = nullptr;

    QStackedWidget* m_pages;
    CompareView* m_compare = nullptr;
    RulesPanel* m_rules = nullptr;
    SuggestionsPanel* m_suggestions = nullptr;
    QLabel* m_scopeNote;
    QLabel* m_rulesState;
};

} // namespace ckptscope::gui
