#include "tests/app/gui/driver.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/compare/pointing/preview_card.h"

#include <QAbstractItemModelTester>
#include <QApplication>
#include <QDropEvent>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QMenuBar>
#include <QMimeData>
#include <QScrollArea>
#include <QTabBar>
#include <QTimer>

namespace ckptscope::test {

namespace {

int homes = 0;

} // namespace

void prepareApplication()
{
    QCoreApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
    gui::applyTheme(*qApp);
}

FreshHome::FreshHome()
{
    for (const char* name : {"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"}) {
        if (homes == 0) {
            qputenv(name, m_folder.filePath(name).toUtf8());
        }
    }
    ++homes;
}

FreshHome::~FreshHome()
{
    --homes;
}

Driver::Driver()
{
    window.resize(1366, 740);
    window.show();
    settle();
}

void Driver::waitUntil(const std::function<bool()>& condition, const char* what)
{
    if (!QTest::qWaitFor(condition, 20'000)) {
        throw std::runtime_error(std::string("gave up waiting for ") + what);
    }
}

void Driver::settle()
{
    QCoreApplication::processEvents();
    watchModels();
    waitUntil([this] { return document.isCurrent(document.advice()) && !document.isWeighingValues(); }, "the document");
    // There is no window manager to do this when a dialog opens or closes.
    top()->activateWindow();
    waitUntil([this] { return QApplication::activeWindow() == top(); }, "the window to be active");
    // Panels refresh by queued signals, and layouts follow a turn later.
    for (int turn = 0; turn < 4; ++turn) {
        QCoreApplication::processEvents();
    }
}

QWidget* Driver::top()
{
    if (QWidget* modal = QApplication::activeModalWidget()) {
        return modal;
    }
    const QList<QDialog*> dialogs = window.findChildren<QDialog*>();
    const auto shown = std::ranges::find_if(dialogs, &QWidget::isVisible);
    return shown == dialogs.end() ? static_cast<QWidget*>(&window) : *shown;
}

/// So that every test also checks each model of ours that it uses.
void Driver::watchModels()
{
    for (QAbstractItemModel* model : window.findChildren<QAbstractItemModel*>()) {
        const QByteArray name = model->metaObject()->className();
        // The tester visits every cell, and a table of elements has millions.
        if (QTest::currentTestFunction() && name.startsWith("ckptscope") && !name.endsWith("ElementModel") &&
            !model->findChild<QAbstractItemModelTester*>()) {
            new QAbstractItemModelTester(model, model);
        }
    }
}

void Driver::clickLine(QAbstractItemView* view, int line, int column)
{
    const QModelIndex index = view->model()->index(line, column);
    view->scrollTo(index);
    click(view->viewport(), view->visualRect(index).center());
}

void Driver::open(Side side, const std::filesystem::path& path)
{
    answerFileDialog(path.c_str(), [&] { press(side == Side::Model ? Qt::Key_M : Qt::Key_O, Qt::ControlModifier); });
}

QString Driver::rules() const
{
    QStringList lines;
    for (const Rule& rule : document.rules()) {
        lines << gui::ruleLine(rule);
    }
    return lines.join("; ");
}

QAbstractButton* Driver::button(const QString& words)
{
    QAbstractButton* found = nullptr;
    for (QAbstractButton* each : top()->findChildren<QAbstractButton*>()) {
        if (const QString text = each->text().remove('&');
            each->isVisible() && (text == words || (!found && text.contains(words)))) {
            found = each;
        }
    }
    if (found) {
        return found;
    }
    throw std::runtime_error("there is no button that says " + words.toStdString());
}

void Driver::click(const QString& words)
{
    QAbstractButton* target = button(words);
    for (QScrollArea* area : top()->findChildren<QScrollArea*>()) {
        area->ensureWidgetVisible(target);
    }
    click(target, {10, target->height() / 2});
}

void Driver::click(QWidget* widget, QPoint position, Qt::MouseButton button)
{
    // Through the window, so that a covered or disabled widget is not clicked.
    QTest::mouseClick(widget->window()->windowHandle(), button, {}, widget->mapTo(widget->window(), position));
    if (!QApplication::activePopupWidget()) {
        settle();
    }
}

void Driver::press(Qt::Key key, Qt::KeyboardModifiers modifiers)
{
    QTest::keyClick(top()->windowHandle(), key, modifiers);
    settle();
}

void Driver::openTab(const QString& title)
{
    for (QTabBar* tabs : window.findChildren<QTabBar*>()) {
        for (int tab = 0; tab < tabs->count(); ++tab) {
            if (tabs->isVisible() && tabs->isTabVisible(tab) && tabs->tabText(tab).remove('&').startsWith(title)) {
                click(tabs, tabs->tabRect(tab).center());
                return;
            }
        }
    }
    throw std::runtime_error("no tab is called " + title.toStdString());
}

void Driver::type(const QString& text)
{
    press(Qt::Key_A, Qt::ControlModifier);
    QTest::keyClicks(QApplication::focusWidget(), text);
    settle();
}

void Driver::answerFileDialog(const QString& path, const std::function<void()>& trigger)
{
    QTimer poll;
    QObject::connect(&poll, &QTimer::timeout, [&] {
        if (auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget())) {
            poll.stop();
            dialog->findChild<QLineEdit*>("fileNameEdit")->setText(path);
            static_cast<QDialog*>(dialog)->accept();
        }
    });
    poll.start(10);
    trigger();
    waitUntil([&poll] { return !poll.isActive(); }, "a file dialog");
    settle();
}

void Driver::openExample()
{
    click("Try the example");
}

gui::KeyTreeView* Driver::view(Side side)
{
    return window.findChildren<gui::KeyTreeView*>().at(static_cast<int>(side));
}

int Driver::row(Side side, const std::string& path) const
{
    const int found = document.comparison()->sides[side].tree->find(path);
    if (found == KeyTree::none) {
        throw std::runtime_error("there is no row " + path);
    }
    return found;
}

gui::AlignedTable* Driver::aligned()
{
    return window.findChild<gui::AlignedTable*>();
}

QStringList Driver::lines()
{
    const QAbstractItemModel& model = *aligned()->model();
    QStringList found;
    for (int line = 0; line < model.rowCount(); ++line) {
        const auto cell = [&](int column) { return model.index(line, column).data().toString(); };
        found << QStringList{cell(0), cell(1), cell(2)}.join(" | ").trimmed();
    }
    return found;
}

QString Driver::textOf(const QString& name)
{
    for (const QLabel* label : top()->findChildren<QLabel*>()) {
        if (label->isVisible() && label->accessibleName() == name) {
            return label->text();
        }
    }
    return {};
}

QString Driver::tasks()
{
    QStringList titles;
    for (const QWidget* card : window.findChildren<QWidget*>("suggestion")) {
        titles << card->accessibleName();
    }
    return titles.join("; ");
}

QPoint Driver::positionOf(Side side, const std::string& path)
{
    const int wanted = row(side, path);
    if (gui::KeyTreeView* tree = view(side); tree->isVisible()) {
        const QModelIndex index = tree->keys().indexOf(wanted);
        tree->reveal(wanted);
        tree->scrollTo(index);
        return tree->viewport()->mapTo(
            &window, QPoint(tree->columnViewportPosition(1) + 4, tree->visualRect(index).center().y()));
    }
    gui::AlignedTable* table = aligned();
    const auto lineOf = [&] {
        const auto& all = table->alignment().lines();
        const auto shows = [&](const gui::AlignedLine& each) {
            return std::ranges::count(table->alignment().pick(each, side).alike, wanted) > 0;
        };
        const auto found = std::ranges::find_if(all, shows);
        return found == all.end() ? -1 : static_cast<int>(found - all.begin());
    };
    if (const auto line = table->alignment().lineFor(side, wanted); line && lineOf() < 0) {
        table->change([&line](gui::Alignment& alignment) { alignment.reveal(*line); });
    }
    if (lineOf() < 0) {
        throw std::runtime_error("no line shows " + path + " among\n" + lines().join('\n').toStdString());
    }
    const QModelIndex index = table->model()->index(lineOf(), gui::AlignedModel::columnOf(side));
    table->scrollTo(index);
    return table->viewport()->mapTo(&window, table->visualRect(index).center());
}

void Driver::clickRow(Side side, const std::string& path)
{
    click(&window, positionOf(side, path));
}

void Driver::chooseFromContextMenu(Side side, const std::string& path, const QString& words)
{
    click(&window, positionOf(side, path), Qt::RightButton);
    chooseFromMenu(words);
}

void Driver::chooseFromMenuBar(const QStringList& path)
{
    QMenuBar* bar = window.menuBar();
    for (QAction* action : bar->actions()) {
        if (action->text().remove('&') == path[0]) {
            QTest::mouseClick(bar, Qt::LeftButton, {}, bar->actionGeometry(action).center());
        }
    }
    for (const QString& words : path.mid(1)) {
        chooseFromMenu(words);
    }
}

void Driver::chooseFromButton(const QString& buttonWords, const QString& words)
{
    // The click does not return until the button's menu has closed.
    QTimer::singleShot(0, [&] { chooseFromMenu(words); });
    QTest::mouseClick(button(buttonWords), Qt::LeftButton);
    settle();
}

void Driver::chooseFromMenu(const QString& words)
{
    waitUntil([] { return QApplication::activePopupWidget() != nullptr; }, "a menu");
    auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
    for (QAction* action : menu->actions()) {
        if (action->text().remove('&').contains(words)) {
            QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(action).center());
            if (const QMenu* submenu = QMenu::menuInAction(action)) {
                return waitUntil([submenu] { return submenu->isVisible(); }, "a submenu");
            }
            settle();
            return;
        }
    }
    throw std::runtime_error("the menu has no " + words.toStdString());
}

QString Driver::dragOver(const std::string& source, const std::string& target)
{
    positionOf(Side::Model, target); // first, as opening its scopes may move the source
    const QPoint start = positionOf(Side::Checkpoint, source);
    QTest::mousePress(window.windowHandle(), Qt::LeftButton, {}, start);
    QTest::mouseMove(window.windowHandle(), start + QPoint(30, 0));
    m_mouse = positionOf(Side::Model, target);
    QTest::mouseMove(window.windowHandle(), m_mouse);
    const auto* card = find<gui::PreviewCard>();
    waitUntil([card] { return card->isVisible(); }, "the preview");
    return card->text();
}

void Driver::drop(const QList<QUrl>& urls, QPoint position)
{
    QMimeData data;
    data.setUrls(urls);
    // Qt 6.4 has only this constructor.
    QT_IGNORE_DEPRECATIONS(QDragEnterEvent enter(position, Qt::CopyAction, &data, Qt::LeftButton, {});)
    QApplication::sendEvent(window.windowHandle(), &enter);
    QDropEvent release(position, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(window.windowHandle(), &release);
    settle();
}

void Driver::release()
{
    QTest::mouseRelease(window.windowHandle(), Qt::LeftButton, {}, m_mouse);
    settle();
}

} // namespace ckptscope::test
