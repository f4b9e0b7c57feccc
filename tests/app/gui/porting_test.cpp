#include "tests/app/gui/job.h"

#include <QAbstractItemView>
#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QCompleter>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QTreeWidget>

using namespace ckptscope;
using namespace ckptscope::test;

class PortingTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void oneSourceAndSeveralTargetsMakeASplit();
    void severalSourcesAreDraggedAndReordered();
    void oneExpertIsDraggedOntoTheStack();
    void aRowsMenuResizesAndThePreviewFollowsTheForm();
    void typingIsCompletedFromRealKeys();
    void keysAreRenamedWithoutAModel();
    void aPastedErrorIsAModelForOneCheckpoint();
    void pythonFailsIsStoppedAndSucceeds();
    void rulesAreCopiedAndPasted();
};

namespace {

constexpr const char* fused = "l.0.qk.weight:6x3 l.0.qk.bias:6 l.1.qk.weight:6x3 l.1.qk.bias:6";
constexpr const char* apart =
    "l.0.q.weight:4x3 l.0.q.bias:4 l.0.k.weight:2x3 l.0.k.bias:2 l.1.q.weight:4x3 l.1.q.bias:4 "
    "l.1.k.weight:2x3 l.1.k.bias:2";

} // namespace

void PortingTest::oneSourceAndSeveralTargetsMakeASplit()
{
    Job user(fused, apart);
    user.clickRow(Side::Checkpoint, "l.0.qk");
    user.clickRow(Side::Model, "l.0.q");
    user.addToSelection(Side::Model, "l.0.k");
    user.click("Split…");
    user.waitForDialog();
    user.waitForLabel("What the rule does", "fixes 8 model keys");
    user.find<QLineEdit>("Part 1")->setFocus();
    user.press(Qt::Key_Down, Qt::ControlModifier);
    QCOMPARE(user.find<QLineEdit>("Sizes")->text(), "2, 4");
    user.press(Qt::Key_Up, Qt::ControlModifier);
    user.click("OK");
    QCOMPARE(user.rules(), "split qk → (q|k)");
    QCOMPARE(std::get<SplitRule>(user.document.rules()[0].action).sizes, (Shape{4, 2}));

    user.clickRow(Side::Model, "l.1.k.weight");
    QVERIFY(user.find<QTextEdit>()->toPlainText().endsWith(
        "l.1.qk.weight  6×3\n↓ rule 1: split qk → (q|k)\nl.1.k.weight  2×3"));
}

void PortingTest::severalSourcesAreDraggedAndReordered()
{
    Job user(apart, fused);
    user.click("Trees");
    user.clickRow(Side::Checkpoint, "l.0.k");
    user.addToSelection(Side::Checkpoint, "l.0.q");
    QVERIFY(user.dragOver("l.0.k", "l.0.qk").startsWith("Drop to concat (k|q) → qk"));
    user.release();
    user.waitForDialog();
    user.press(Qt::Key_Down, Qt::ControlModifier);
    user.click("OK");
    QCOMPARE(user.rules(), "concat (q|k) → qk");
    QCOMPARE(user.count(Status::Matched), 4);
}

void PortingTest::oneExpertIsDraggedOntoTheStack()
{
    Job user("e.0.w:4x3 e.1.w:4x3 e.2.w:4x3", "e.all:3x4x3");
    user.dragOver("e.1.w", "e.all");
    user.release();
    user.waitForDialog();
    user.click("OK");
    QCOMPARE(user.plan(), "e.all<-e.0.w<-e.1.w<-e.2.w");
}

void PortingTest::aRowsMenuResizesAndThePreviewFollowsTheForm()
{
    Job user("head.weight:4x3 head.bias:4", "head.weight:6x3 head.bias:6");
    user.chooseFromContextMenu(Side::Model, "head.weight", "Resize");
    user.waitForLabel("What is wrong with the rule", "what fills the new rows");
    user.find<QComboBox>("New rows hold")->setFocus();
    user.press(Qt::Key_Z);
    user.waitForLabel("What the rule does", "fixes 2 model keys");
    const QTreeWidgetItem* line = user.find<QTreeWidget>("Before and after")->topLevelItem(0);
    QCOMPARE((QStringList{line->text(1), line->text(3), line->text(4)}), (QStringList{"4×3", "6×3", "✓ matched"}));
    user.click("OK");
    QCOMPARE(user.rules(), "resize head, with zeros");
}

void PortingTest::typingIsCompletedFromRealKeys()
{
    Job user(fused, apart);
    user.press(Qt::Key_N, Qt::ControlModifier);
    const QCompleter* completer = user.find<QLineEdit>("Keys")->completer();
    user.waitUntil([&] { return completer->model()->rowCount() > 0; }, "the keys");
    user.type("qk.b");
    QVERIFY(completer->popup()->isVisible());
    user.press(Qt::Key_Down);
    QCOMPARE(user.find<QLineEdit>("Keys")->text(), "l.{i}.qk.bias");
}

void PortingTest::keysAreRenamedWithoutAModel()
{
    Job user(fused, "");
    user.clickRow(Side::Checkpoint, "l.0.qk");
    user.press(Qt::Key_F2);
    user.type("block.{i}.x");
    user.click("OK");
    user.clickRow(Side::Model, "block.1.x.bias");
    QVERIFY(user.find<QTextEdit>()->toPlainText().contains("l.1.qk.bias"));
}

void PortingTest::aPastedErrorIsAModelForOneCheckpoint()
{
    Job user("same old", "");
    user.press(Qt::Key_V, Qt::ControlModifier | Qt::ShiftModifier);
    user.paste("Segmentation fault");
    user.waitForLabel("What is wrong with the text", "names no missing");
    user.paste("\nMissing key(s) in state_dict: \"new\". \nUnexpected key(s) in state_dict: \"old\". ");
    user.waitForLabel("What the text holds", "1 missing");
    user.click("OK");
    user.dragOver("old", "new");
    user.release();
    QCOMPARE(user.textOf("Names and shapes"), "1 of 2, 1 by name only");

    user.openKeys(Side::Checkpoint, "other old");
    QVERIFY(!user.document.comparison()->hasBothSides());
    QVERIFY(user.textOf("Message").contains("about another checkpoint"));
}

/// The helper itself is tested in tests/frameworks/test_models.py, so a script stands in for the interpreter.
void PortingTest::pythonFailsIsStoppedAndSucceeds()
{
    Job user("w:3", "");
    const auto python = user.scratch.write("python", R"(#!/bin/sh
case $4 in
broken) printf 'Traceback\nValueError: <b>no</b>\n'; exit 1 ;;
slow) sleep 600 ;;
*) echo '{"w": {"dtype": "torch.float32", "shape": [3]}}' > "$5" ;;
esac
)");
    permissions(python, std::filesystem::perms::owner_all);
    user.press(Qt::Key_P, Qt::ControlModifier);
    user.find<QLineEdit>("Interpreter")->setText(python.c_str());
    user.find<QLineEdit>("Save as")->setText((user.scratch / "model.json").c_str());
    user.type("broken");
    user.click("Run Python");
    user.waitForLabel("Why Python failed", "ValueError: <b>no</b>");
    user.type("slow");
    user.click("Run Python");
    user.click("Cancel");
    user.waitForLabel("Why Python failed", "stopped");
    user.type("fine");
    user.press(Qt::Key_Return);
    user.waitUntil([&] { return user.document.comparison()->hasBothSides(); }, "the model");
    QCOMPARE(user.plan(), "w");
}

void PortingTest::rulesAreCopiedAndPasted()
{
    Job user("module._orig_mod.w module._orig_mod.b", "w b");
    user.chooseFromMenuBar({"Rules", "Add an", "DDP"});
    QCOMPARE(user.count(Status::Matched), 2);
    user.openTab("Rules");
    const auto copy = [&user](const QString& form) {
        QApplication::clipboard()->clear();
        user.chooseFromButton("Copy as", form);
        user.waitUntil([] { return !QApplication::clipboard()->text().isEmpty(); }, "the clipboard");
        return QApplication::clipboard()->text();
    };
    QVERIFY(copy("Command").contains(R"(--rule '{"rule": "map", "from": "^module", "to": ""}')"));
    QVERIFY(copy("Python").contains(R"(scope(src, "module._orig_mod.", ""))"));
    const QString strings = copy("FunASR");

    user.press(Qt::Key_Z, Qt::ControlModifier);
    user.chooseFromMenuBar({"Rules", "Paste FunASR"});
    user.paste(strings);
    user.waitForLabel("What the text holds", "scope-map");
    user.click("OK");
    QCOMPARE(user.rules(), "scope-map module._orig_mod.,None,module.,None");
}

TEST_SUITE(PortingTest)
#include "porting_test.moc"
