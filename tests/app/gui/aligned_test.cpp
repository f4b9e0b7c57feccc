#include "tests/app/gui/job.h"

#include <QTextEdit>
#include <QTreeWidget>

using namespace ckptscope;
using namespace ckptscope::test;

/// The one tree that shows both sides.
class AlignedTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void itFollowsTheModelAndEndsWithWhatIsUnused();
    void whatMatchesIsFoldedAndProposalsSaySo();
    void aClosedModuleListsItsParts();
    void aLaptopShowsEnoughRowsAndNoNameIsCut();
    void detailsOpenOnSelectionAndShowBothSides();
    void theKeyboardMarksAndPicks();
    void aScopeIsDraggedOntoTheRoot();
    void excludingAnUnusedScopeLeavesWhatLoads();
    void aNewRuleIsScrolledTo();
    void excludingUnderAFilterTakesOnlyWhatIsShown();
};

void AlignedTest::itFollowsTheModelAndEndsWithWhatIsUnused()
{
    Job user(layers("net.l.#.k:2x3 net.l.#.q:4x3 net.l.#.o:3x5", {0, 1, 2}) + " net.spare:7 net.n:9",
             "n:9 " + layers("l.#.qk:6x3 l.#.o:5x3", {0, 1, 2}) + " head:8x8");
    user.document.editRules(
        "rules",
        rulesOf(
            R"({"rule": "map", "from": "^net", "to": ""}, {"rule": "concat", "from": ["q", "k"], "to": "qk"}, {"rule": "transpose", "keys": "o"})"));
    user.settle();
    user.positionOf(Side::Model, "l.0.qk");
    QCOMPARE(user.lines(), QStringList({"net | prefix stripped | (whole model)", "n | ✓ by name and shape | n",
                                        "l.{0-2} |  | l.{0-2}", "1. q | ? joined · in doubt | qk", "2. k |  |",
                                        "o | ? transposed · in doubt | o", "| − nothing feeds it | head",
                                        "Not used by the model |  |", "net |  |", "spare | + unexpected |"}));
}

void AlignedTest::whatMatchesIsFoldedAndProposalsSaySo()
{
    Job user("fine.a:2 fine.b:3 part.n.gamma:4 part.same:5", "fine.a:2 fine.b:3 part.n.weight:4 part.same:5");
    QCOMPARE(user.lines().mid(1),
             QStringList({"fine | ✓ by name and shape · 2 keys | fine", "part |  | part",
                          "n.gamma | ? proposed | n.weight", "same | ✓ by name and shape | same"}));
    user.clickRow(Side::Model, "fine");
    user.press(Qt::Key_Right);
    QCOMPARE(user.lines().size(), 7);
    user.press(Qt::Key_Down);
    user.press(Qt::Key_Left);
    user.press(Qt::Key_Left);
    QCOMPARE(user.lines().size(), 5);
}

void AlignedTest::aClosedModuleListsItsParts()
{
    QStringList filler;
    for (char letter = 'a'; letter <= 'z'; ++letter) { // or all would be opened
        filler << QString("other.%1").arg(letter);
    }
    Job user(filler.join(' ') + " a.q.weight:4x3 a.q.bias:4 a.k.weight:4x3 a.k.bias:4 a.v.weight:4x3 a.v.bias:4",
             filler.join(' ') + " a.qkv.weight:12x3 a.qkv.bias:12");
    QCOMPARE(user.lines().mid(3), QStringList({"1. q | ? proposed · 2 keys | qkv", "2. k |  |", "3. v |  |"}));
    user.clickRow(Side::Checkpoint, "a.v");
    user.addToSelection(Side::Checkpoint, "a.q");
    user.addToSelection(Side::Checkpoint, "a.k");
    user.clickRow(Side::Model, "a.qkv");
    user.click("Join…");
    user.waitForDialog();
    user.click("OK");
    QCOMPARE(user.rules(), "concat a.(v|q|k) → a.qkv");
    QVERIFY2(user.lines().at(3).startsWith("1. v") && user.lines().at(3).contains("joined"),
             qPrintable(user.lines().join('\n')));
}

void AlignedTest::aLaptopShowsEnoughRowsAndNoNameIsCut()
{
    const QString scope = "a_name_that_is_a_good_deal_longer_than_half_the_tree";
    Job user("w:3", scope + ".weight:100x100 w:3");
    QVERIFY(user.aligned()->viewport()->height() / user.aligned()->rowHeight(0) >= 22);
    const QModelIndex cell = user.aligned()->model()->index(1, gui::AlignedModel::TargetColumn);
    QVERIFY(user.aligned()->sizeHintForIndex(cell).width() <= user.aligned()->columnWidth(cell.column()));
}

void AlignedTest::detailsOpenOnSelectionAndShowBothSides()
{
    Job user("w:4x3", "w:6x3");
    const auto* text = user.find<QTextEdit>("Details of the selected row");
    QVERIFY(!text->isVisible());
    user.clickRow(Side::Checkpoint, "w");
    QVERIFY(text->isVisible());
    QVERIFY2(text->toPlainText().contains("Checkpoint: w · 4×3") && text->toPlainText().contains("Model: w · 6×3"),
             qPrintable(text->toPlainText()));
    user.click(user.find<QWidget>("Close the details"), {5, 5});
    QVERIFY(!text->isVisible());
}

void AlignedTest::theKeyboardMarksAndPicks()
{
    Job user("x:3 y:3 z:3", "a:3 b:3 c:4");
    user.clickRow(Side::Checkpoint, "y");
    user.press(Qt::Key_Space);
    user.press(Qt::Key_Home);
    user.press(Qt::Key_Down);
    user.press(Qt::Key_Return);
    QTRY_COMPARE(user.rules(), "map y → a");
}

void AlignedTest::aScopeIsDraggedOntoTheRoot()
{
    Job user("wrap.p:3 wrap.q:4 other.p:3 other.q:4", "p:3 q:4");
    user.dragOver("other", "");
    user.release();
    QCOMPARE(user.plan(), "p<-other.p q<-other.q +wrap.p +wrap.q");
}

void AlignedTest::excludingAnUnusedScopeLeavesWhatLoads()
{
    Job user(layers("l.#.w:3 l.#.junk:7", {0, 1, 2}) + " l.1.odd:9", layers("l.#.w:3", {0, 1, 2}));
    const auto heading = user.lines().indexOf("Not used by the model |  |");
    user.clickLine(user.aligned(), static_cast<int>(heading) + 1);
    QCOMPARE(user.textOf("Selected row"), "l");
    user.press(Qt::Key_Delete);
    QCOMPARE(user.count(Status::Matched), 3);
    QCOMPARE(user.count(Status::Excluded), 4);
}

void AlignedTest::aNewRuleIsScrolledTo()
{
    Job user("a b", "a");
    user.document.editRules("many", Rules(60, {MapRule{"no", "such"}}));
    user.openTab("Rules");
    const auto* list = user.find<QTreeWidget>("Rules");
    QTest::keyClick(user.find<QTreeWidget>("Rules"), Qt::Key_Home);
    user.chooseFromContextMenu(Side::Model, "a", "Exclude");
    QVERIFY(list->viewport()->rect().contains(list->visualItemRect(list->topLevelItem(60)).center()));
}

void AlignedTest::excludingUnderAFilterTakesOnlyWhatIsShown()
{
    const QString keys = layers("l.#.w:3 l.#.b:4", {0, 1, 2});
    Job user(keys, keys);
    user.press(Qt::Key_F, Qt::ControlModifier);
    user.type(".w");
    user.clickRow(Side::Checkpoint, "l");
    user.press(Qt::Key_Delete);
    QCOMPARE(user.rules(), "drop ^l.{0-2}.w$");
}

TEST_SUITE(AlignedTest)
#include "aligned_test.moc"
