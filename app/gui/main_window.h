#pragma once

#include "app/gui/document/document.h"

#include <QMainWindow>

class QLabel;
class QStackedWidget;

namespace ckptscope::gui {

class Banner;
class FileCommands;
class Recovery;
class RuleCommands;
class Workspace;

/// Puts the workspace, the menus and the status bar around one Document.
class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    explicit MainWindow(Document& document);

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    void createActions();
    void createFileMenu();
    void createEditMenu();
    void createViewMenu();
    void createOtherMenus();
    void refresh();

    Document& m_document;
    FileCommands* m_files;
    RuleCommands* m_ruleCommands;
    PerSide<QMenu*> m_openMenus;
    QAction* m_example = nullptr;
    QAction* m_export = nullptr;
    QAction* m_undo = nullptr;
    QAction* m_redo = nullptr;
    /// Each with what says whether it can be used now.
    std::vector<std::pair<QAction*, std::function<bool()>>> m_conditions;

    Banner* m_banner;
    Recovery* m_recovery;
    QStackedWidget* m_pages;
    Workspace* m_workspace = nullptr;
    QLabel* m_scopeNote;
    QLabel* m_rulesState;
};

} // namespace ckptscope::gui
