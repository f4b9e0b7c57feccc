#include "tests/app/gui/job.h"

#include <QDropEvent>
#include <QLineEdit>
#include <QMimeData>
#include <QSplitter>
#include <QTextBlock>
#include <QTimer>

using namespace ckptscope;
using namespace ckptscope::test;

/// Opening and closing, what is remembered, and how the window presents itself.
class SessionTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void filesAndFoldersAreDroppedOnEitherSide();
    void sidesAreSwappedWithTheRulesReversed();
    void aChangedFileIsOfferedForReloading();
    void layoutThemeAndFilesAreRemembered();
    void unsavedRulesAreAskedAboutAndSurviveACrash();
    void closingReturnsTheRulesToAProgram();
    void aRunThatFailsOffersItsSteps();
    void badRulesAreExplainedInTheWindow();
    void theExportDialogKeepsItsFields();
    void keysStayTextInMarkdownAndLabels();
    void everyControlHasANameAndEveryShortcutOneUse();
    void itFitsASmallScreen();
};

namespace {

std::string pathOn(const Driver& user, Side side)
{
    const CheckpointPtr& checkpoint = user.document.opened(side).checkpoint;
    return checkpoint ? checkpoint->path() : "";
}

void answerQuestion(Driver& user, const QString& words)
{
    QTimer::singleShot(0, [&user, words] { QTest::mouseClick(user.button(words), Qt::LeftButton); });
    user.window.close();
}

} // namespace

void SessionTest::filesAndFoldersAreDroppedOnEitherSide()
{
    const std::string folder = corpus("dcp-zstd/checkpoint");
    const std::string file = corpus("dcp-zstd/expected.safetensors");
    const auto url = [](const std::string& path) { return QUrl::fromLocalFile(path.c_str()); };
    Driver user;
    user.drop({url(file)}, user.button("Open a checkpoint")->mapTo(&user.window, QPoint(9, 9)));
    user.drop({url(folder)}, {800, 300});
    QCOMPARE(pathOn(user, Side::Checkpoint) + pathOn(user, Side::Model), file + folder);
    user.drop({url(folder), url(file)}, {100, 300});
    QCOMPARE(pathOn(user, Side::Checkpoint) + pathOn(user, Side::Model), folder + file);
}

void SessionTest::sidesAreSwappedWithTheRulesReversed()
{
    Job user("a b", "a c");
    user.document.editRules("map", rulesOf(R"({"rule": "map", "from": "b", "to": "c"})"));
    user.settle();
    user.chooseFromMenuBar({"File", "Swap"});
    QCOMPARE(user.plan(), "a b<-c");
    user.press(Qt::Key_Z, Qt::ControlModifier);
    QCOMPARE(user.plan(), "a c<-b");
}

void SessionTest::aChangedFileIsOfferedForReloading()
{
    Job user("a", "a b");
    user.scratch.write("1.json", specText(*checkpointOf("a b")));
    user.waitUntil([&] { return user.find<QLabel>("Change to the checkpoint")->isVisible(); }, "the offer");
    QCOMPARE(user.count(Status::Missing), 1);
    user.settle();
    user.click("Reload");
    QCOMPARE(user.count(Status::Missing), 0);
    QVERIFY(!user.find<QLabel>("Change to the checkpoint")->isVisible());
}

void SessionTest::layoutThemeAndFilesAreRemembered()
{
    const FreshHome home;
    const std::filesystem::path file = corpus("dcp-zstd/checkpoint");
    QList<int> sizes;
    {
        Driver user;
        user.open(Side::Checkpoint, file);
        auto* splitter = user.find<QSplitter>();
        splitter->setSizes({700, 640});
        sizes = splitter->sizes();
        user.chooseFromMenuBar({"View", "Theme", "Dark"});
        QVERIFY(user.window.grab().toImage().pixelColor(3, 300).lightness() < 60);
        QVERIFY(user.window.close());
    }
    Driver user;
    user.click("dcp-zstd/checkpoint");
    QCOMPARE(pathOn(user, Side::Checkpoint), file);
    QCOMPARE(user.find<QSplitter>()->sizes(), sizes);
    user.chooseFromMenuBar({"File", "Recent Model", "dcp-zstd"});
    QCOMPARE(pathOn(user, Side::Model), file);
    user.chooseFromMenuBar({"View", "Theme", "Light"});
    QVERIFY(user.window.grab().toImage().pixelColor(3, 300).lightness() > 200);
}

void SessionTest::unsavedRulesAreAskedAboutAndSurviveACrash()
{
    const FreshHome home;
    const std::filesystem::path run = corpus("deepspeed-zero2-bf16-latest/output");
    {
        Driver crashing;
        crashing.open(Side::Checkpoint, run);
        crashing.chooseFromButton("global_step4", "global_step2");
        crashing.chooseFromContextMenu(Side::Checkpoint, "allowed", "Exclude");
        answerQuestion(crashing, "Cancel");
        QVERIFY(crashing.window.isVisible());
        Driver beside;
        QVERIFY(!beside.find<QLabel>("Message")->isVisible());
    }
    {
        Driver user;
        user.click("Restore them");
        QCOMPARE(user.rules(), "drop ^allowed$");
        QCOMPARE(user.document.opened(Side::Checkpoint).checkpoint->contents().steps.chosen, "global_step2");
        answerQuestion(user, "Discard");
        QVERIFY(!user.window.isVisible());
    }
    Driver user;
    QVERIFY(!user.find<QLabel>("Message")->isVisible());
}

void SessionTest::closingReturnsTheRulesToAProgram()
{
    Job user("a.weight:2x2 b.weight:2", "a.weight:2x2");
    const std::filesystem::path file = user.scratch.write("returned.json", "");
    user.window.returnRulesTo(file);
    user.chooseFromContextMenu(Side::Checkpoint, "b.weight", "Exclude");
    QVERIFY(user.window.close());
    QCOMPARE(user.document.rules().size(), 1U);
    QVERIFY(loadRules({{file}}) == user.document.rules());
}

void SessionTest::aRunThatFailsOffersItsSteps()
{
    Driver user;
    user.open(Side::Checkpoint, corpus("deepspeed-refuse-stale-latest/output"));
    QTRY_VERIFY(user.find<QAbstractButton>("Choose a run")->isVisible());
    user.chooseFromButton("Choose a step", "global_step1");
    QVERIFY(user.count(Status::Matched) > 0);
}

void SessionTest::badRulesAreExplainedInTheWindow()
{
    Job user("a", "a");
    user.answerFileDialog(user.scratch.write("bad.json", "{").c_str(),
                          [&] { user.press(Qt::Key_L, Qt::ControlModifier); });
    QVERIFY(user.find<QLabel>("Message")->text().contains("bad.json"));
    user.click("Dismiss");
    QVERIFY(!user.find<QLabel>("Message")->isVisible());
}

void SessionTest::theExportDialogKeepsItsFields()
{
    Job user("a", "a");
    user.press(Qt::Key_E, Qt::ControlModifier);
    user.type("mine.pt");
    user.press(Qt::Key_Escape);
    user.press(Qt::Key_E, Qt::ControlModifier);
    QCOMPARE(user.find<QLineEdit>("Output")->text(), QDir::current().filePath("mine.pt"));
}

void SessionTest::keysStayTextInMarkdownAndLabels()
{
    const QString key = "<img/src>`[a](b)**c**|@me";
    Job user("w:9x9 " + key + ".x", "w:9x9 new.x");
    user.clickRow(Side::Checkpoint, key.toStdString() + ".x");
    user.press(Qt::Key_M, Qt::ControlModifier | Qt::ShiftModifier);
    QTRY_VERIFY(QApplication::clipboard()->text().startsWith("### ckptscope"));

    QTextDocument page;
    page.setMarkdown(QApplication::clipboard()->text());
    int mentions = 0;
    for (QTextBlock block = page.begin(); block.isValid(); block = block.next()) {
        for (auto part = block.begin(); !part.atEnd(); ++part) {
            const QTextCharFormat format = part.fragment().charFormat();
            QVERIFY(!format.isAnchor() && !format.isImageFormat());
            QVERIFY(!part.fragment().text().contains('@') || format.fontFixedPitch());
            mentions += part.fragment().text().contains(key) ? 1 : 0;
        }
    }
    QVERIFY(mentions > 0);

    for (const QWidget* widget : user.window.findChildren<QWidget*>()) {
        QVERIFY2(!widget->toolTip().contains("<img"), qPrintable(widget->toolTip()));
        const auto* label = qobject_cast<const QLabel*>(widget);
        QVERIFY(!label || !label->text().contains("<img") || label->textFormat() == Qt::PlainText);
    }
}

void SessionTest::everyControlHasANameAndEveryShortcutOneUse()
{
    Driver user;
    user.openExample();
    user.clickRow(Side::Model, "encoder.conv.weight");
    for (const QWidget* widget : user.window.findChildren<QWidget*>()) {
        const auto* button = qobject_cast<const QAbstractButton*>(widget);
        const bool isControl = (widget->focusPolicy() & Qt::TabFocus) != 0 && !widget->focusProxy() &&
                               widget->window() == &user.window && !widget->objectName().startsWith("qt_");
        const bool hasWords = button && button->text().contains(QRegularExpression("[A-Za-z]{2}"));
        QVERIFY2(!isControl || hasWords || !widget->accessibleName().isEmpty() ||
                     widget->objectName().startsWith("Scroll"),
                 qPrintable(widget->metaObject()->className() + (button ? button->text() : widget->objectName())));
    }
    QHash<QKeySequence, const QAction*> uses;
    for (const QAction* action : user.window.findChildren<QAction*>()) {
        for (const QKeySequence& keys : action->shortcuts()) {
            const QAction* other = std::exchange(uses[keys], action);
            const auto isLocal = [](const QAction* each) { return each->shortcutContext() == Qt::WidgetShortcut; };
            QVERIFY2(!other || other == action || (isLocal(other) && isLocal(action)), qPrintable(keys.toString()));
        }
    }
    user.press(Qt::Key_F1);
    QVERIFY(user.find<QAbstractItemView>("Shortcuts")->model()->rowCount() > 30);
}

void SessionTest::itFitsASmallScreen()
{
    Driver user;
    user.openExample();
    user.clickRow(Side::Model, "encoder.blocks.0.norm.weight");
    const QSize least = user.window.minimumSizeHint();
    QVERIFY2(least.width() <= 1280 && least.height() <= 640, qPrintable(QDebug::toString(least)));
}

TEST_SUITE(SessionTest)
#include "session_test.moc"
