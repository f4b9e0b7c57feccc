#include "core/export/export.h"
#include "tests/app/gui/job.h"

#include <QPushButton>
#include <QTreeWidget>

using namespace ckptscope;
using namespace ckptscope::test;

class SuggestionsTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void pointingPreviewsAndAllCertainIsOneStep();
    void aFindingLeadsToItsKeyAndItsFix();
    void aFixButtonFitsInARowOfOneLine();
    void aQuestionOffersItsAnswers();
    void anOpenQuestionIsListedForExportUntilAnswered();
    void aMergeAsksForItsAlpha();
    void aDoubtStopsAStrictExportUntilItIsAccepted();
    void aDecisionIsSavedWithTheRulesAndLapsesWithThem();
};

namespace {

constexpr const char* wrapped = "module.a.weight:4x3 module.n.gamma module.n.beta module.position_ids";
constexpr const char* bare = "a.weight:4x3 n.weight n.bias";

QString causeOf(const Job& user)
{
    const auto& findings = user.document.advice()->diagnosis.findings;
    return findings.empty() ? QString() : QString::fromUtf8(idOf(findings[0].cause));
}

} // namespace

void SuggestionsTest::pointingPreviewsAndAllCertainIsOneStep()
{
    Job user(wrapped, bare);
    const QWidget* card = user.window.findChild<QWidget*>("suggestion");
    QTest::mouseMove(user.window.windowHandle(), card->mapTo(&user.window, QPoint(20, 10)));
    user.waitUntil([&] { return user.button("matched")->text() == "✓ 1 matched"; }, "the preview");
    QCOMPARE(user.rules(), "");
    QTest::mouseMove(user.window.windowHandle(), QPoint(5, 5));
    user.waitUntil([&] { return user.button("matched")->text() == "✓ 0 matched"; }, "the end of the preview");

    user.click("Apply all certain");
    QCOMPARE(user.plan(),
             "a.weight<-module.a.weight n.weight<-module.n.gamma n.bias<-module.n.beta -module.position_ids");
    QVERIFY(!user.find<QWidget>("Suggestions")->isVisible());
    user.press(Qt::Key_Z, Qt::ControlModifier);
    QCOMPARE(user.rules(), "");
}

void SuggestionsTest::aFindingLeadsToItsKeyAndItsFix()
{
    Job user(wrapped, bare);
    auto* list = user.find<QTreeWidget>("Findings");
    user.click(list->viewport(), {10, list->visualItemRect(list->topLevelItem(0)).center().y()});
    QCOMPARE(user.view(Side::Model)->currentRow(), user.row(Side::Model, "a.weight"));
    user.press(Qt::Key_Return);
    QCOMPARE(user.rules(), "map ^module → (nothing)");
    QCOMPARE(causeOf(user), "spelling");
}

void SuggestionsTest::aFixButtonFitsInARowOfOneLine()
{
    Job user("a.weight:4x3 spare.weight:7", "a.weight:4x3");
    const auto* button = user.find<QTreeWidget>("Findings")->findChild<QPushButton*>();
    QVERIFY(button);
    QTRY_VERIFY(button->isVisible() && button->height() >= button->sizeHint().height());
}

void SuggestionsTest::aQuestionOffersItsAnswers()
{
    Job user("embed.weight:10x4", "embed.weight:12x4");
    QVERIFY(!user.button("Apply all certain")->isEnabled());
    user.click("Choose…");
    user.chooseFromMenu("zeros");
    QCOMPARE(user.rules(), "resize ^embed, with zeros");
}

void SuggestionsTest::anOpenQuestionIsListedForExportUntilAnswered()
{
    Job user("a.weight:3x4 b.weight:4x4", "a.weight:4x3 b.weight:4x4");
    user.click("Apply all certain");
    QCOMPARE(causeOf(user), "square_transpose");
    user.click("Export");
    user.waitForLabel("Open questions", "a square one fits either way. b.weight");
    user.click("Cancel");

    user.click("Choose…");
    user.chooseFromMenu("Leave");
    QCOMPARE(causeOf(user), "");
    user.press(Qt::Key_Z, Qt::ControlModifier);
    QCOMPARE(causeOf(user), "square_transpose");
}

void SuggestionsTest::aMergeAsksForItsAlpha()
{
    Job user("q.weight:4x3 q.lora_A.weight:1x3 q.lora_B.weight:4x1", "q.weight:4x3");
    user.click("Choose…");
    user.chooseFromMenu("Merge");
    QVERIFY(!user.button("OK")->isEnabled());
    user.type("16");
    user.click("OK");
    QCOMPARE(user.rules(), "merge-lora alpha 16");
    QCOMPARE(causeOf(user), "");
}

void SuggestionsTest::aDoubtStopsAStrictExportUntilItIsAccepted()
{
    Job user("a", "a.weight:4x3");
    runExport(prepareExport(planOf("a.weight:4x3 a.gain:4", ""), {user.scratch / "values.safetensors"}));
    user.open(Side::Checkpoint, user.scratch / "values.safetensors");
    user.click("Export");
    user.waitForLabel("Open questions", "a.gain");
    user.click("Strict");
    user.waitForLabel("What stands in the way", "allows no doubts");
    QVERIFY(!user.button("Export")->isEnabled());
    user.click("Cancel");

    user.click("Accept");
    QCOMPARE(user.document.advice()->verdict.standing(), Standing::Clear);
    user.click("Export");
    user.waitUntil([&] { return user.button("Export")->isEnabled(); }, "leave to export");
    QVERIFY(user.button("Strict")->isChecked());
    user.click("Cancel");
    user.click("Reopen");
    QCOMPARE(user.document.advice()->verdict.standing(), Standing::Doubtful);
}

void SuggestionsTest::aDecisionIsSavedWithTheRulesAndLapsesWithThem()
{
    Job user("a.weight:3x4 b.weight:4x4", "a.weight:4x3 b.weight:4x4");
    user.click("Apply all certain");
    user.click("Choose…");
    user.chooseFromMenu("Leave");
    const QString path = (user.scratch / "rules.json").c_str();
    user.answerFileDialog(path, [&] { user.press(Qt::Key_S, Qt::ControlModifier); });
    QVERIFY(!user.document.hasUnsavedRules());

    user.press(Qt::Key_Z, Qt::ControlModifier);
    QCOMPARE(causeOf(user), "square_transpose");
    user.document.loadRules(path);
    user.settle();
    QCOMPARE(causeOf(user), "");

    Rules rules = user.document.rules();
    rules.push_back(rulesOf(R"({"rule": "swap-halves", "keys": "b.weight"})")[0]);
    user.document.editRules("edit", rules);
    user.settle();
    QCOMPARE(causeOf(user), "square_transpose");
}

TEST_SUITE(SuggestionsTest)
#include "suggestions_test.moc"
