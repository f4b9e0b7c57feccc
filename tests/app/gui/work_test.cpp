#include "core/io/platform/local_file.h"
#include "tests/app/gui/job.h"

#include <QTimer>

using namespace ckptscope;
using namespace ckptscope::test;

/// A piece of work is kept and reopened whole, and its rules stay with it.
class WorkTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void itReopensInOneClick();
    void itIsSavedAsAFileThatIsARulesFileToo();
    void rulesDoNotCarryIntoAnotherFileUnasked();
};

namespace {

void startWork(Driver& user)
{
    const std::filesystem::path run = corpus("deepspeed-zero2-bf16-latest/output");
    user.open(Side::Checkpoint, run);
    user.open(Side::Model, run / "../expected.safetensors");
    user.chooseFromButton("global_step4", "global_step2");
    user.chooseFromContextMenu(Side::Model, "allowed", "Exclude");
}

void requireThatWork(Driver& user)
{
    QCOMPARE(user.rules(), "keep ^allowed$");
    QCOMPARE(user.document.opened(Side::Checkpoint).checkpoint->contents().steps.chosen, "global_step2");
    QVERIFY(user.document.comparison()->hasBothSides() && !user.document.hasUnsavedRules());
}

void startNew(Driver& user, const QString& answer)
{
    QTimer poll;
    QObject::connect(&poll, &QTimer::timeout, [&] {
        if (QApplication::activeModalWidget()) {
            poll.stop();
            QTest::mouseClick(user.button(answer), Qt::LeftButton);
        }
    });
    poll.start(10);
    user.press(Qt::Key_N, Qt::ControlModifier | Qt::ShiftModifier);
}

} // namespace

void WorkTest::itReopensInOneClick()
{
    const FreshHome home;
    {
        Driver user;
        startWork(user);
        startNew(user, "Cancel");
        QCOMPARE(user.rules(), "keep ^allowed$");
        startNew(user, "Keep as Recent Work");
        QCOMPARE(user.rules(), "");
        QVERIFY(user.button("Paste an error")->isVisible());
    }
    Driver user;
    user.click("→ expected.safetensors · 1 rule");
    requireThatWork(user);
}

void WorkTest::itIsSavedAsAFileThatIsARulesFileToo()
{
    const Scratch scratch;
    const std::filesystem::path file = scratch / "port.ckptscope";
    {
        Driver user;
        startWork(user);
        user.answerFileDialog(file.c_str(), [&] { user.chooseFromMenuBar({"File", "Save Work"}); });
        QVERIFY(readDecidedRules(*openLocalFile(file)) == user.document.decidedRules());
    }
    Driver user;
    user.open(Side::Checkpoint, file);
    requireThatWork(user);

    user.open(Side::Checkpoint, scratch.write("bad.ckptscope", R"({"version": 1, "rules": [], "model": 3})"));
    QVERIFY(user.textOf("Message").contains("bad.ckptscope: its \"model\" is malformed"));
    requireThatWork(user);
}

void WorkTest::rulesDoNotCarryIntoAnotherFileUnasked()
{
    Job user("a fc.weight:9x2", "a fc.weight:3x2");
    user.chooseFromContextMenu(Side::Model, "fc.weight", "Exclude");
    user.openKeys(Side::Checkpoint, "a fc.weight:3x2");
    QCOMPARE(user.plan(), "a fc.weight");
    user.click("Apply the 1 rule");
    QCOMPARE(user.plan(), "a fc.weight:excluded");

    user.chooseFromMenuBar({"File", "Close Checkpoint"});
    user.openKeys(Side::Checkpoint, "a fc.weight:3x2");
    user.click("Start without");
    QCOMPARE(user.rules() + user.textOf("Rules set aside"), "");
}

TEST_SUITE(WorkTest)
#include "work_test.moc"
