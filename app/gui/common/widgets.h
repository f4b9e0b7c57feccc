#pragma once

#include <QLabel>
#include <QPushButton>

#include <filesystem>
#include <functional>

class QAction;
class QLineEdit;
class QMenu;
class QTableView;
class QToolButton;
class QTreeWidget;

/// Small parts that several panels use. A `tone` is one of the style sheet's: muted, bad, warning, good, title,
/// preview.
namespace ckptscope::gui {

/// Never takes its text for HTML.
QLabel* plainLabel(const QString& text = {}, const char* tone = "");
/// The same, wrapped and selectable. It hides while it has nothing to say: set it with showMessage.
QLabel* messageLabel(const char* tone);
void showMessage(QLabel* label, const QString& text);

/// The same for text that cannot be selected, so that a click goes to what lies behind. Keys break after their dots.
QLabel* wrappedLabel(const QString& text, const char* tone);
void setTone(QWidget* widget, const char* tone);
/// Lights a widget up while a file is dragged over it.
void setDropping(QWidget* widget, bool isDropping);

/// A button that fills a field from `browse`, unless that returns nothing.
QPushButton* browseButton(QLineEdit* field, const std::function<QString()>& browse);
/// The field and such a button in a row.
QLayout* withBrowse(QLineEdit* field, const std::function<QString()>& browse);
/// With ~ for the home folder.
std::filesystem::path typedPath(const QLineEdit* field);

QToolButton* menuButton(QMenu* menu, const QString& accessibleName);
QToolButton* buttonFor(QAction* action);
/// Buttons side by side, for actions of which one is checked.
QWidget* segmentedButtons(const QList<QAction*>& actions);

/// Makes a tree widget a flat list inside a card.
void styleAsList(QTreeWidget* list, const QString& accessibleName, const QStringList& columns);
/// The same for a table, which stays quick with many more lines than a tree.
void styleAsList(QTableView* list, const QString& accessibleName);

/// One line of plain text that gives way, with an ellipsis, instead of widening the window.
class ElidedLabel : public QLabel {
public:
    explicit ElidedLabel(const char* tone = "", Qt::TextElideMode mode = Qt::ElideRight);

    void setFullText(const QString& text);
    QSize minimumSizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    Qt::TextElideMode m_mode;
};

/// The same for a button, whose text QPushButton would cut at both ends.
class ElidedButton : public QPushButton {
public:
    QSize minimumSizeHint() const override { return {1, sizeHint().height()}; }

protected:
    void paintEvent(QPaintEvent* event) override;
};

} // namespace ckptscope::gui
