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
    void buttonsSayWhatHappens();
    void aQuestionOffersItsAnswers();
    void anOpenQuestionIsListedForExportUntilAnswered();
    void aMergeAsksForItsAlpha();
    void aDoubtStopsAStrictExportUntilItIsAccepted();
    void aDecisionIsSavedWithTheRulesAndLapsesWithThem();
};

namespace {

constexpr const char* wrapped = "module.a.weight:4x3 module.n.gamma module.n.beta module.position_ids";
constexpr const char* bare = "a.weight:4x3 n.weight n.bias";

void waitForSummary(Job& user, const QString& words)
{
    const QAbstractItemModel* summary = user.find<QTreeWidget>("Summary")->model();
    user.waitUntil(
        [&] {
            return !summary->match(summary->index(0, 0), Qt::AccessibleTextRole, words, 1, Qt::MatchContains).isEmpty();
        },
        qPrintable(words));
}

QString causeOf(const Job& user)
{
    const auto& findings = user.document.advice()->diagnosis.findings;
    return findings.empty() ? QString() : QString::fromUtf8(idOf(findings[0].cause));
}

} // namespace

void SuggestionsTest::pointingPreviewsAndAllCertainIsOneStep()
{
    Job user(wrapped, bare);
    const QStringList before = user.lines();
    const QString verdict = user.textOf("Verdict");
    const QWidget* button = user.button("Apply all 3");
    QTest::mouseMove(user.window.windowHandle(), button->mapTo(&user.window, QPoint(20, 10)));
    user.waitForLabel("Preview", "nothing changed yet: this fixes 3 model keys");
    QCOMPARE(user.lines(), before);
    QCOMPARE(user.textOf("Verdict"), verdict);
    QCOMPARE(user.button("missing")->text(), "− 3 missing");
    QTest::mouseMove(user.window.windowHandle(), QPoint(5, 5));
    QTRY_COMPARE(user.textOf("Preview"), "");

    user.click("Apply all 3");
    QCOMPARE(user.plan(),
             "a.weight<-module.a.weight n.weight<-module.n.gamma n.bias<-module.n.beta -module.position_ids");
    user.press(Qt::Key_Z, Qt::ControlModifier);
    QCOMPARE(user.rules(), "");
}

void SuggestionsTest::aFindingLeadsToItsKeyAndItsFix()
{
    Job user(wrapped, bare);
    user.click(user.window.findChild<QWidget*>("suggestion"), {20, 10});
    QCOMPARE(user.textOf("Selected row"), "a.weight");
    user.press(Qt::Key_1, Qt::ControlModifier);
    QCOMPARE(qobject_cast<QAbstractButton*>(QApplication::focusWidget())->text(), "Strip prefix");
    user.press(Qt::Key_Return);
    QCOMPARE(user.rules(), "strip prefix module");
    QCOMPARE(causeOf(user), "spelling");
}

void SuggestionsTest::buttonsSayWhatHappens()
{
    Job user("enc.ln.gamma:4 enc.ln.beta:4 enc.n:5 fc.weight:10x4 spare.weight:7",
             "enc.ln.weight:4 enc.ln.bias:4 enc.n:5 fc.weight:2x4");
    for (const char* words : {"Map 2 keys", "Use the model’s head", "Drop 1 key"}) {
        user.click(words);
    }
    QCOMPARE(user.plan(),
             "enc.ln.weight<-enc.ln.gamma enc.ln.bias<-enc.ln.beta enc.n fc.weight:excluded -spare.weight");
}

void SuggestionsTest::aQuestionOffersItsAnswers()
{
    Job user("embed.weight:10x4", "embed.weight:12x4");
    user.click("Pad with zeros");
    QCOMPARE(user.rules(), "resize ^embed, with zeros");
}

void SuggestionsTest::anOpenQuestionIsListedForExportUntilAnswered()
{
    Job user("a.weight:3x4 b.weight:4x4", "a.weight:4x3 b.weight:4x4");
    user.press(Qt::Key_Return, Qt::ControlModifier);
    QCOMPARE(causeOf(user), "square_transpose");
    user.click("Export");
    waitForSummary(user, "a square one fits either way");
    user.click("Cancel");

    user.click("Leave as it is");
    QCOMPARE(causeOf(user), "");
    user.press(Qt::Key_Z, Qt::ControlModifier);
    QCOMPARE(causeOf(user), "square_transpose");
}

void SuggestionsTest::aMergeAsksForItsAlpha()
{
    Job user("q.weight:4x3 q.lora_A.weight:1x3 q.lora_B.weight:4x1", "q.weight:4x3");
    user.click("Merge");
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
    waitForSummary(user, "left behind");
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
    user.click("1 decision");
    user.click("Reopen");
    QCOMPARE(user.document.advice()->verdict.standing(), Standing::Doubtful);
}

void SuggestionsTest::aDecisionIsSavedWithTheRulesAndLapsesWithThem()
{
    Job user("a.weight:3x4 b.weight:4x4", "a.weight:4x3 b.weight:4x4");
    user.press(Qt::Key_Return, Qt::ControlModifier);
    user.click("Leave as it is");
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
