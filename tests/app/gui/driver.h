#pragma once

#include "app/gui/compare/aligned/aligned_table.h"
#include "app/gui/compare/trees/key_tree_view.h"
#include "app/gui/main_window.h"
#include "tests/support/suite.h"

#include <QAbstractButton>
#include <QTemporaryDir>

namespace ckptscope::test {

using gui::Side;

/// Applies the theme, and asks for Qt's own file dialogs, which a test can answer.
void prepareApplication();

/// Points the settings and all else that a window stores at a folder of its own. Nested ones share the outer's.
class FreshHome {
public:
    FreshHome();
    FreshHome(const FreshHome&) = delete;
    FreshHome& operator=(const FreshHome&) = delete;
    ~FreshHome();

private:
    QTemporaryDir m_folder;
};

/// Works the real window with the mouse and the keyboard. What it cannot find, it throws about.
class Driver {
public:
    Driver();

    FreshHome home;
    gui::Document document;
    gui::MainWindow window{document};

    void waitUntil(const std::function<bool()>& condition, const char* what);
    void settle();
    int64_t count(Status status) const { return document.comparison()->plan->keys[status]; }
    /// "drop ^specaug; map attn → self_attn".
    QString rules() const;

    /// By accessible name, in the dialog that is open or else in the window.
    template <typename Widget>
    Widget* find(const QString& name = {})
    {
        for (Widget* widget : top()->findChildren<Widget*>()) {
            if (name.isEmpty() || widget->accessibleName() == name) {
                return widget;
            }
        }
        throw std::runtime_error("there is no widget called " + name.toStdString());
    }
    /// The visible button whose text is these words, or else has them.
    QAbstractButton* button(const QString& words);
    void click(const QString& words);
    void click(QWidget* widget, QPoint position, Qt::MouseButton button = Qt::LeftButton);
    void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {});
    void clickLine(QAbstractItemView* view, int line, int column = 0);
    void openTab(const QString& title);
    /// Replaces the text of the field that has the focus.
    void type(const QString& text);
    /// Runs `trigger`, and answers the file dialog that it opens.
    void answerFileDialog(const QString& path, const std::function<void()>& trigger);
    void openExample();
    void open(Side side, const std::filesystem::path& path);

    /// The text of the label with this name that can be seen, or nothing.
    QString textOf(const QString& name);
    /// The titles of the cards under To do, joined by "; ".
    QString tasks();

    gui::KeyTreeView* view(Side side);
    gui::AlignedTable* aligned();
    /// Each line of the aligned tree, as "checkpoint | how | model".
    QStringList lines();
    int row(Side side, const std::string& path) const;
    /// Opens its scopes and scrolls the row into view, in whichever view is shown. In the window's coordinates.
    QPoint positionOf(Side side, const std::string& path);
    void clickRow(Side side, const std::string& path);
    void chooseFromContextMenu(Side side, const std::string& path, const QString& words);
    /// From the menu that is open.
    void chooseFromMenu(const QString& words);
    void chooseFromMenuBar(const QStringList& path);
    void chooseFromButton(const QString& buttonWords, const QString& words);

    /// Presses on a checkpoint row and moves onto a model row. Returns the preview's text.
    QString dragOver(const std::string& source, const std::string& target);
    void release();
    /// Files, from outside the window.
    void drop(const QList<QUrl>& urls, QPoint position);

private:
    QWidget* top();
    void watchModels();

    QPoint m_mouse;
};

} // namespace ckptscope::test
