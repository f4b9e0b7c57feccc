#include "app/gui/common/theme.h"
#include "app/gui/compare/trees/key_painting.h"
#include "tests/app/gui/job.h"

#include <QComboBox>
#include <QPushButton>
#include <QScrollBar>

using namespace ckptscope;
using namespace ckptscope::test;

/// Folded layers, and getting about in the two trees.
class FoldingTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void layersFoldAndAnOddOneStandsOut();
    void expertsFoldInsideLayers();
    void aFoldOpensIntoLayersThatCanBeDragged();
    void aDragBetweenUnequalFoldsKeepsTheLayers();
    void excludingInAFoldTakesJustItsLayers();
    void rulesFromAFoldOfSomeLayersLeaveTheOthers();
    void keysAreCopiedFoldedOrOneByOne();
    void problemsAreVisitedInTurnAndFixedInPlace();
    void theOverviewMarksAProblemAndGoesThere();
    void theOtherTreeScrollsAlong();
};

namespace {

QString outlineOf(const QAbstractItemModel& model, const QModelIndex& parent = {})
{
    QStringList rows;
    for (int row = 0; row < model.rowCount(parent); ++row) {
        const QModelIndex index = model.index(row, 0, parent);
        rows << index.data().toString() + (model.rowCount(index) > 0 ? "(" + outlineOf(model, index) + ")" : "");
    }
    return rows.join(' ');
}

QString outlineOf(Driver& user, Side side)
{
    return outlineOf(user.view(side)->keys());
}

void clickFoldButton(Driver& user, Side side, const std::string& path)
{
    gui::KeyTreeView* view = user.view(side);
    const QRect cell =
        view->visualRect(view->keys().indexOf(user.row(side, path))).adjusted(view->rowHeight(), 0, 0, 0);
    const auto* delegate = static_cast<gui::KeyDelegate*>(view->itemDelegate());
    user.click(view->viewport(), delegate->foldButton(cell, user.row(side, path)).center());
}

QString manyKeys(int count)
{
    QStringList keys;
    for (int i = 0; i < count; ++i) {
        keys << "key" + QString::number(i);
    }
    return keys.join(' ');
}

} // namespace

void FoldingTest::layersFoldAndAnOddOneStandsOut()
{
    const QString model = layers("l.#.a l.#.b:3", {0, 1, 2, 9, 10});
    Job user(layers("l.#.b:3 l.#.a", {10, 0}) + " " + layers("l.#.a l.#.b:3", {1, 2, 9}), model);
    user.click("Trees");
    QCOMPARE(outlineOf(user, Side::Checkpoint), "l.{0-2,9-10}(b a)");
    QCOMPARE(user.view(Side::Model)->keys().textOf(user.row(Side::Model, "l.0.b"), 3), "15");
    QCOMPARE(user.view(Side::Checkpoint)->keys().indexOf(user.row(Side::Checkpoint, "l.9.a")).data().toString(), "a");

    user.openKeys(Side::Checkpoint, layers("l.#.a l.#.b:3", {0, 1, 9, 10}) + " l.2.a l.2.b:4");
    QCOMPARE(outlineOf(user, Side::Model), "l({0-1,9-10}(a b) 2(a b))");
    user.chooseFromMenuBar({"View", "Fold Repeated"});
    QCOMPARE(outlineOf(user, Side::Model), "l(0(a b) 1(a b) 2(a b) 9(a b) 10(a b))");
}

void FoldingTest::expertsFoldInsideLayers()
{
    Job user(layers("l.#.gate l.#.e.0.w l.#.e.0.v l.#.e.1.w l.#.e.1.v l.#.e.2.w l.#.e.2.v", {0, 1, 2, 3}), "");
    QCOMPARE(outlineOf(user, Side::Checkpoint), "l.{0-3}(gate e.{0-2}(w v))");
    user.clickRow(Side::Checkpoint, "l.3.e.2.v");
    auto* choice = user.find<QComboBox>("Which of the folded keys");
    QCOMPARE(choice->count(), 12);
    QTest::keyClick(choice, Qt::Key_Down);
    QTRY_COMPARE(user.find<QLabel>("Selected row")->text(), "l.0.e.1.v");
    user.press(Qt::Key_Delete);
    QCOMPARE(user.count(Status::Excluded), 12);
}

void FoldingTest::aFoldOpensIntoLayersThatCanBeDragged()
{
    Job user(layers("old.#.a old.#.b", {0, 1, 2, 3}), layers("new.#.a new.#.b", {0, 1, 2}));
    user.click("Trees");
    QVERIFY(user.dragOver("old", "new").startsWith("Drop to map old → new"));
    user.press(Qt::Key_Escape);
    user.release();

    clickFoldButton(user, Side::Checkpoint, "old");
    user.clickRow(Side::Model, "new.0.a");
    user.press(Qt::Key_U, Qt::ControlModifier);
    QCOMPARE(outlineOf(user, Side::Model), "new(0(a b) 1(a b) 2(a b))");
    user.dragOver("old.3", "new.1");
    user.release();
    QVERIFY2(user.plan().contains("new.1.a<-old.3.a new.1.b<-old.3.b"), qPrintable(user.plan()));
    clickFoldButton(user, Side::Checkpoint, "old");
    QCOMPARE(outlineOf(user, Side::Checkpoint), "old({0-2}(a b) 3(a b))");
}

void FoldingTest::aDragBetweenUnequalFoldsKeepsTheLayers()
{
    Job user(layers("l.#.old l.#.same", {0, 1, 2, 3}), layers("l.#.new l.#.same", {0, 1, 2, 3}) + " l.0.extra");
    user.click("Trees");
    QCOMPARE(outlineOf(user, Side::Model), "l(0(new same extra) {1-3}(new same))");
    user.dragOver("l.0.old", "l.1.new");
    user.release();
    QCOMPARE(user.rules(), "map old → new");
}

void FoldingTest::excludingInAFoldTakesJustItsLayers()
{
    Job user(layers("l.#.a l.#.b", {0, 1, 2, 3, 4}), layers("l.#.a l.#.b", {0, 1}));
    user.chooseFromContextMenu(Side::Checkpoint, "l.2", "these 6 keys");
    QCOMPARE(user.rules(), "drop ^l.{2-4}");
    QCOMPARE(user.count(Status::Matched), 4);
    QCOMPARE(user.count(Status::Unexpected), 0);
}

void FoldingTest::rulesFromAFoldOfSomeLayersLeaveTheOthers()
{
    Job user(layers("l.#.a:2x2 l.#.b", {0, 1, 2, 3}) + " l.2.odd", layers("m.#.a:2x2 m.#.b", {4, 5, 7}));
    user.click("Trees");
    user.chooseFromContextMenu(Side::Checkpoint, "l.0.a", "Transpose");
    user.press(Qt::Key_Return);
    QCOMPARE(user.rules(), "transpose ^l.{i:0-1,3}.a$");
    user.press(Qt::Key_Z, Qt::ControlModifier);

    user.dragOver("l.0", "m");
    user.release();
    user.click("These layers");
    QTRY_COMPARE(user.rules(), "map ^l.{i:0-1,3} → m.{i+4}");
    QTRY_COMPARE(user.count(Status::Matched), 6);
}

void FoldingTest::keysAreCopiedFoldedOrOneByOne()
{
    Job user(layers("l.#.<b> l.#.c", {0, 1, 2}), "");
    user.clickRow(Side::Checkpoint, "l.0.<b>");
    user.press(Qt::Key_C, Qt::ControlModifier);
    QCOMPARE(QApplication::clipboard()->text(), "l.{0-2}.<b>");
    user.press(Qt::Key_C, Qt::ControlModifier | Qt::ShiftModifier);
    QCOMPARE(QApplication::clipboard()->text(), "l.0.<b>\nl.1.<b>\nl.2.<b>");
}

void FoldingTest::problemsAreVisitedInTurnAndFixedInPlace()
{
    Job user("a:9x9 wide:3 n.gamma n.beta extra:7", "a:9x9 wide:4 n.weight n.bias");
    const auto step = [&user](Qt::Key key, Qt::KeyboardModifiers more = {}) {
        user.press(key, Qt::AltModifier | more);
        return user.find<QLabel>("Selected row")->text();
    };
    for (const char* key : {"wide", "n.weight", "n.bias", "extra", "wide"}) {
        QCOMPARE(step(Qt::Key_Down), key);
    }
    QCOMPARE(step(Qt::Key_Up), "extra");
    step(Qt::Key_Up);
    user.press(Qt::Key_Period, Qt::ControlModifier);
    QCOMPARE(user.count(Status::Missing), 0);
    user.clickRow(Side::Model, "wide");
    QCOMPARE(step(Qt::Key_Down, Qt::ShiftModifier), "n.weight");
    QCOMPARE(step(Qt::Key_Down), "extra");
}

void FoldingTest::theOverviewMarksAProblemAndGoesThere()
{
    Job user(manyKeys(2000), manyKeys(2000).insert(manyKeys(1500).size(), ":5"));
    user.click("Trees");
    gui::KeyTreeView* view = user.view(Side::Model);
    QScrollBar* bar = view->verticalScrollBar();
    const QPoint place(bar->width() / 2, qRound(bar->height() * 1499.0 / 2000) + 1);
    QCOMPARE(bar->grab().toImage().pixelColor(place), gui::theme().shape);
    QCOMPARE(bar->grab().toImage().pixelColor(place - QPoint(0, 20)), gui::theme().card);
    user.click(bar, place);
    const int middle = gui::KeyTreeModel::rowOf(view->indexAt(view->viewport()->rect().center()));
    QVERIFY(std::abs(middle - user.row(Side::Model, "key1499")) < 3 * 2000 / bar->height());
}

void FoldingTest::theOtherTreeScrollsAlong()
{
    Job user("one two three " + manyKeys(200), manyKeys(200));
    user.click("Trees");
    QScrollBar* bar = user.view(Side::Model)->verticalScrollBar();
    user.click(bar, bar->rect().center());
    const auto heightOf = [&user](Side side) {
        return user.view(side)->yOfLine(user.view(side)->lineOf(user.row(side, "key100")));
    };
    QVERIFY(bar->value() > 0);
    QCOMPARE(heightOf(Side::Checkpoint), heightOf(Side::Model));

    // Not away from a problem that is about to be dragged.
    user.clickRow(Side::Checkpoint, "two");
    const int before = heightOf(Side::Checkpoint);
    user.click(bar, {5, bar->height() - 30});
    QCOMPARE(heightOf(Side::Checkpoint), before);
}

TEST_SUITE(FoldingTest)
#include "folding_test.moc"
