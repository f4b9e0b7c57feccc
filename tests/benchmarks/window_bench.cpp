// `window_bench CHECKPOINT` exits once the window has painted its keys.
// `window_bench CHECKPOINT MODEL RULES` also works it, and prints for each step how long it took to show, and the
// longest that one event held up the GUI thread, in milliseconds.

#include "app/gui/common/theme.h"
#include "app/gui/compare/aligned/aligned_table.h"
#include "app/gui/main_window.h"
#include "core/remap/rule_options.h"

#include <QApplication>
#include <QElapsedTimer>
#include <QLineEdit>
#include <QTest>
#include <QThread>

#include <cstdio>

using namespace ckptscope;
using gui::Side;

namespace {

class TimedApplication : public QApplication {
public:
    using QApplication::QApplication;

    bool notify(QObject* receiver, QEvent* event) override
    {
        QElapsedTimer timer;
        timer.start();
        const bool result = QApplication::notify(receiver, event);
        if (QThread::currentThread() == thread()) {
            longest = std::max(longest, timer.elapsed());
        }
        return result;
    }

    qint64 longest = 0;
};

void waitUntil(const std::function<bool()>& condition)
{
    while (!condition()) {
        QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
    }
}

void work(TimedApplication& application, gui::Document& document, gui::MainWindow& window)
{
    QLineEdit* search = nullptr;
    for (QLineEdit* field : window.findChildren<QLineEdit*>()) {
        search = field->accessibleName() == "Filter keys" ? field : search;
    }
    auto* table = window.findChild<gui::AlignedTable*>();
    const auto step = [&](const char* name, const std::function<void()>& act) {
        QElapsedTimer timer;
        timer.start();
        application.longest = 0;
        QMetaObject::invokeMethod(&window, act, Qt::QueuedConnection);
        QCoreApplication::processEvents();
        waitUntil([&] {
            const gui::Shown& rows = table->alignment().shown();
            return !document.isBusy() && rows.comparison == document.comparison() &&
                   rows.filter.text == search->text().toStdString();
        });
        window.repaint();
        const qint64 shown = timer.elapsed();
        waitUntil([&] { return document.isCurrent(document.advice()); });
        QTest::qWait(std::string_view(name).ends_with("edit") ? 500 : 50); // the user reads the result

        std::printf("%s %lld %lld\n", name, shown, application.longest);
    };
    step("open", [] {});
    for (const size_t rule : {size_t{0}, document.rules().size() / 2, document.rules().size() - 1}) {
        const char* name = rule == 0 ? "sweeping-edit" : "edit"; // the first rule renames every key
        step(name, [&] {
            Rules rules = document.rules();
            rules[rule].enabled = false;
            document.editRules("switch off", rules);
        });
        step(name, [&] { document.undoStack().undo(); });
    }
    for (const char* text : {"e", "experts.1", "down", "layers.7.", ""}) {
        step("filter", [&] { search->setText(text); });
    }
    // Down to the folded experts, whose row stands for 20,000 others.
    for (int line = 0; line < 12; ++line) {
        step("select", [&] { QTest::keyClick(table, Qt::Key_Down); });
        step("select", [&] { QTest::keyClick(table, Qt::Key_Right); });
    }
}

} // namespace

int main(int argc, char** argv)
{
    TimedApplication application(argc, argv);
    gui::applyTheme(application);
    gui::Document document;
    gui::MainWindow window(document);
    try {
        if (argc > 3) {
            document.start({}, {.rules = loadRules({{argv[3]}})});
            document.open(Side::Model, argv[2]);
        }
        document.open(Side::Checkpoint, argv[1]);
        window.show();
        if (argc > 3) {
            work(application, document, window);
        }
        waitUntil([&] { return !document.isBusy(); });
        const bool isShown = QTest::qWaitForWindowExposed(&window) && document.comparison()->plan;
        window.repaint();
        std::fflush(stdout);
        std::_Exit(isShown ? 0 : 1);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
