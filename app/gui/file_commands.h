#pragma once

#include "app/gui/document/document.h"

#include <QVariantMap>
#include <QWidget>

class QMenu;

namespace ckptscope::gui {

class PythonDialog;

/// The commands that ask for a file, and report what goes wrong with it.
class FileCommands : public QObject {
    Q_OBJECT

public:
    FileCommands(Document& document, QWidget* window);

    /// All the ways to open, and to close, one side.
    QMenu* createOpenMenu(Side side);
    /// Two of those for the model, once its menu has been made.
    QAction* pythonAction() const { return m_pythonAction; }
    QAction* pasteAction() const { return m_pasteAction; }
    /// And one for the checkpoint.
    QAction* openFromAction() const { return m_openFromAction; }
    void open(Side side);
    void openFrom(Side side);
    void describeFromPython();
    void pasteError();
    void loadRules();
    /// Return whether the rules were saved.
    bool saveRules();
    bool saveRulesAs();

    void exportCheckpoint();

signals:
    void chosen(Side side, const QString& path);
    void failed(const QString& text);

private:
    QMenu* createRecentMenu(Side side);
    QString startFolder(Side side) const;
    bool attempt(const QString& title, const std::function<void()>& work);

    Document& m_document;
    QWidget* m_window;
    /// Kept, so that its fields are as they were left.
    PythonDialog* m_python = nullptr;
    QAction* m_pythonAction = nullptr;
    QAction* m_pasteAction = nullptr;
    QAction* m_openFromAction = nullptr;
};

} // namespace ckptscope::gui
