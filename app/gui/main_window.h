#pragma once

#include "app/gui/document/document.h"

#include <QMainWindow>

class QBoxLayout;
class QStackedWidget;

namespace ckptscope::gui {

class Banner;
class FileCommands;
class Recovery;
class RuleCommands;
class SourceCommands;
class StartPage;
class WorkCommands;
class Workspace;

/// Puts the menus, the two sides, the verdict and the workspace around one Document.
class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    explicit MainWindow(Document& document);

    /// A file of work, or else what is to be on that side.
    void open(Side side, const QString& path);
    /// For a program that waits for the rules: closing writes them there, and asks nothing.
    void returnRulesTo(std::filesystem::path file);

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dragMoveEvent(QDragMoveEvent* event) override;
    void dragLeaveEvent(QDragLeaveEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    void createActions();
    QWidget* createWorkingPage();
    QBoxLayout* createTopBar();
    void connectCommands();
    void createFileMenu();
    void createEditMenu();
    void createViewMenu();
    void createOtherMenus();
    void refresh();
    bool returnRules();
    QWidget* dropTarget(Side side) const;
    Side sideAt(QPoint position) const;
    void showDropping(std::optional<Side> side);

    Document& m_document;
    FileCommands* m_files;
    WorkCommands* m_work;
    RuleCommands* m_ruleCommands;
    SourceCommands* m_sources;
    PerSide<QMenu*> m_openMenus;
    QAction* m_example = nullptr;
    QAction* m_export = nullptr;
    QAction* m_undo = nullptr;
    QAction* m_redo = nullptr;
    /// Each with what says whether it can be used now.
    std::vector<std::pair<QAction*, std::function<bool()>>> m_conditions;

    /// The last thing that the document noticed.
    QString m_notice;
    Banner* m_banner;
    Recovery* m_recovery;
    QStackedWidget* m_pages;
    Workspace* m_workspace;
    StartPage* m_start = nullptr;
    PerSide<QWidget*> m_chips;
    std::filesystem::path m_returnedRules;
};

} // namespace ckptscope::gui
