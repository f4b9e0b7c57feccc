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
    void open(Side side);
    void describeFromPython();
    void pasteError();
    void loadRules();
    /// Return whether the rules were saved.
    bool saveRules();
    bool saveRulesAs();
    /// Asks about unsaved rules. Returns false if the user would rather stay.
    bool mayDiscardRules();
    void exportCheckpoint();

signals:
    void failed(const QString& text);

private:
    QMenu* createRecentMenu(Side side);
    QString startFolder(Side side) const;
    bool attempt(const QString& title, const std::function<void()>& work);

    Document& m_document;
    QWidget* m_window;
    /// Kept, so that its fields are as they were left.
    PythonDialog* m_python = nullptr;
    /// The export dialog's fields as they were left, and for which checkpoint.
    QVariantMap m_exportChoices;
    std::string m_exportedPath;
};

} // namespace ckptscope::gui
