#include "app/gui/compare/filter_bar.h"
#include "app/gui/values/tensor_preview.h"
#include "core/export/export.h"
#include "core/tensor/stored.h"
#include "tests/app/gui/job.h"

#include <QTableView>
#include <QTreeWidget>

#include <cmath>
#include <numeric>
#include <random>

using namespace ckptscope;
using namespace ckptscope::test;

/// The window is green only when the result is right.
class VerdictStripTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void aComparisonNamesTheNaNAndItsSide();
    void theDamageCheckReachesTheTreeAndTheExport();
    void aPastedErrorIsNeverGreenOverWhatItCannotTell();
    void aRuleThatDropsWhatIsNeededIsBlamed();
    void aMissingRankIsSaidAtTheTop();
    void theSameWeightsAreReady();
    void twoStepsDifferInTheirMetadata();
    void aNaNThatAnExportMeetsIsNotForgotten();
    void aSlipThatDisplacesAKeyIsNotGreen();
    void aStrictExportWaitsForTheValues();
    void aFoldedRowSaysThatItIsReordered();
    void countsAreNeverCutWhileTheirSymbolsFit();
    void aNoticeGoesWithTheStepThatItIsAbout();
};

namespace {

gui::Opened openedWith(const std::vector<NamedTensor>& weights)
{
    return gui::Opened::from(checkpointWith(weights));
}

/// The checkpoint has one NaN, in a layer that is otherwise like the others.
void openWithNaN(Driver& user)
{
    const auto sideOf = [](float value, int64_t steps) {
        std::vector<NamedTensor> weights;
        for (int layer = 0; layer < 4; ++layer) {
            weights.push_back({"l." + std::to_string(layer) + ".w", floatTensor({1, layer == 2 ? value : 2}, {2})});
        }
        const std::string bytes(reinterpret_cast<const char*>(&steps), sizeof steps);
        weights.push_back({"steps", storedTensor(memorySource("steps", bytes), {DType::I64, {}})});
        return openedWith(weights);
    };
    user.document.start({}, {{sideOf(NAN, 9000), sideOf(2, 1)}});
    user.settle();
}

QString toneOf(Driver& user)
{
    return user.window.findChild<QFrame*>("verdict")->property("tone").toString();
}

void requireDamageEverywhere(Driver& user)
{
    QTRY_COMPARE(user.textOf("Verdict"), "Damaged values would be exported");
    user.click("Map");
    QCOMPARE(toneOf(user), "bad");
    user.positionOf(Side::Model, "l.2.w");
    QCOMPARE(user.lines().filter("✗"), QStringList{"2.w | ✗ damaged | 2.w"});
    user.press(Qt::Key_E, Qt::ControlModifier);
    QTRY_VERIFY(user.textOf("Verdict").startsWith("One doubt is open"));
    QVERIFY(user.find<QTreeWidget>("Summary")
                ->topLevelItem(0)
                ->data(0, Qt::AccessibleTextRole)
                .toString()
                .contains("1 NaN"));
    user.click("Strict");
    QTRY_VERIFY(user.textOf("What stands in the way").contains("allows no doubts"));
    user.click("Cancel");
}

void pasteError(Job& user, const QString& text)
{
    user.press(Qt::Key_V, Qt::ControlModifier | Qt::ShiftModifier);
    user.paste(text);
    user.waitForLabel("What the text holds", "missing");
    user.click("OK");
}

} // namespace

void VerdictStripTest::aComparisonNamesTheNaNAndItsSide()
{
    Driver user;
    openWithNaN(user);
    user.click("Values");
    const QAbstractItemModel* ranking = user.find<QTableView>("Changes by tensor")->model();
    const auto cell = [ranking](int line, int column) { return ranking->index(line, column).data().toString(); };
    QTRY_VERIFY(user.textOf("Result of the comparison").startsWith("3 identical"));
    QCOMPARE(QStringList({cell(0, 0), cell(0, 1), cell(0, 2), cell(4, 1)}),
             QStringList({"✗ NaN", "l.2.w", "NaN", "steps"}));
    user.settle();
    user.clickRow(Side::Model, "l.2.w");
    QVERIFY(user.lines().contains("2.w | ✗ 1 NaN in the checkpoint | 2.w"));
    const auto census = [&user](const char* role) {
        return user.find<gui::TensorPreview>(role)->findChildren<QLabel*>().back()->text();
    };
    QTRY_VERIFY(census("Checkpoint").startsWith("⚠ 1 NaN"));
    QTRY_VERIFY(census("Model").startsWith("no NaN"));
    requireDamageEverywhere(user);
}

void VerdictStripTest::theDamageCheckReachesTheTreeAndTheExport()
{
    Driver user;
    openWithNaN(user);
    user.press(Qt::Key_K, Qt::ControlModifier);
    QTRY_VERIFY(user.textOf("Result of the check").startsWith("✗ 1 problem in the checkpoint"));
    requireDamageEverywhere(user);
    user.click(user.window.findChild<QWidget*>("suggestion"), {20, 10});
    QCOMPARE(user.textOf("Selected row"), "l.2.w");
    user.chooseFromContextMenu(Side::Model, "l.2.w", "here only");
    QVERIFY(user.document.advice()->verdict.open.empty());
    user.press(Qt::Key_Z, Qt::ControlModifier);
    QCOMPARE(toneOf(user), "bad");
}

void VerdictStripTest::aPastedErrorIsNeverGreenOverWhatItCannotTell()
{
    Job user("a", "");
    runExport(
        prepareExport(planOf("module.n.weight module.n.bias module.n.num_batches_tracked:1 module.fc.weight:3x2", ""),
                      {user.scratch / "in.safetensors"}));
    user.open(Side::Checkpoint, user.scratch / "in.safetensors");
    pasteError(user, R"(Missing key(s) in state_dict: "n.weight", "n.bias", "new.weight". 
Unexpected key(s) in state_dict: "module.n.weight", "module.n.bias", "module.n.num_batches_tracked", "module.fc.weight". )");
    user.click("Strip prefix");
    QVERIFY(std::ranges::count(user.document.advice()->diagnosis.findings, Confidence::Certain, &Finding::confidence) ==
            0);
    user.chooseFromContextMenu(Side::Checkpoint, "module.n.num_batches_tracked", "Exclude");
    user.chooseFromContextMenu(Side::Model, "new.weight", "Exclude");
    user.chooseFromContextMenu(Side::Checkpoint, "module.fc.weight", "Exclude");
    QCOMPARE(user.textOf("Names and shapes"), "0 of 3, 2 by name only, 1 excluded");
    QVERIFY(user.lines().contains("weight | ? shape unknown | weight"));
    user.click("Accept");
    QCOMPARE(user.textOf("Verdict"), "Exports without 1 key");
    QCOMPARE(toneOf(user), "warning");
    QCOMPARE(user.tasks(), "Rule 4 leaves 1 key out of the export");

    user.click("Export");
    QTRY_VERIFY(user.button("Export")->isEnabled());
    QVERIFY(user.find<QTreeWidget>("Summary")
                ->topLevelItem(0)
                ->data(0, Qt::AccessibleTextRole)
                .toString()
                .startsWith("1 model key left out"));
}

void VerdictStripTest::aRuleThatDropsWhatIsNeededIsBlamed()
{
    Job user("module.bn.weight module.bn.num_batches_tracked:1", "bn.weight bn.num_batches_tracked:1");
    user.document.editRules(
        "rules",
        rulesOf(R"({"rule": "drop", "keys": "num_batches_tracked"}, {"rule": "map", "from": "^module", "to": ""})"));
    user.settle();
    QCOMPARE(user.tasks(), "Rule 1 drops what the model needs");
    QCOMPARE(user.document.advice()->diagnosis.findings.at(0).confidence, Confidence::None);
    user.click("Remove rule 1");
    QCOMPARE(user.count(Status::Matched), 2);
}

void VerdictStripTest::aMissingRankIsSaidAtTheTop()
{
    const Scratch scratch;
    scratch.copy("dcp-zstd/checkpoint", "run");
    remove(scratch / "run/__1_0.distcp");
    Driver user;
    user.open(Side::Checkpoint, scratch / "run");
    QVERIFY2(user.textOf("What the checkpoint lacks").contains("__1_0.distcp"),
             qPrintable(user.textOf("What the checkpoint lacks")));
    QCOMPARE(toneOf(user), "bad");
}

void VerdictStripTest::theSameWeightsAreReady()
{
    Driver user;
    for (const Side side : gui::bothSides) {
        user.open(side, corpus("sharded-llama-by-folder/tiny-llama"));
    }
    QCOMPARE(user.textOf("Verdict") + toneOf(user), "Ready to exportgood");
    QVERIFY(!user.lines().filter("✓ by values").isEmpty());
    QCOMPARE(user.textOf("Outputs"), "not compared");
}

void VerdictStripTest::twoStepsDifferInTheirMetadata()
{
    Driver user;
    user.open(Side::Checkpoint, corpus("deepspeed-zero2-bf16-latest/output/global_step4"));
    user.open(Side::Model, corpus("deepspeed-zero2-bf16-latest/output/global_step2"));
    user.click("Values");
    user.openTab("Metadata");
    const auto* list = user.find<QTreeWidget>("Differences in the metadata");
    QTRY_COMPARE(list->findItems("global_steps", Qt::MatchExactly).size(), 1);
    const QTreeWidgetItem* steps = list->findItems("global_steps", Qt::MatchExactly)[0];
    QCOMPARE(steps->text(1) + steps->text(2), "42");
    QVERIFY(list->findItems("ds_version", Qt::MatchExactly).isEmpty());
}

void VerdictStripTest::aNaNThatAnExportMeetsIsNotForgotten()
{
    const Scratch scratch;
    const std::filesystem::path input = scratch / "in.safetensors";
    runExport(prepareExport(makePlan(checkpointWith({{"w", floatTensor({1, NAN}, {2})}}), nullptr, {}), {input}));
    {
        Driver user;
        user.open(Side::Checkpoint, input);
        user.press(Qt::Key_E, Qt::ControlModifier);
        user.type((scratch / "out.pt").c_str());
        QTRY_VERIFY(user.button("Export")->isEnabled());
        user.click("Export");
        QTRY_COMPARE(user.textOf("What stands in the way"), "⚠ The output holds NaN: 1 in w");
        user.click("Close");
        QCOMPARE(toneOf(user), "bad");
        user.answerFileDialog((scratch / "my.ckptscope").c_str(),
                              [&] { user.chooseFromMenuBar({"File", "Save Work"}); });
    }
    Driver user;
    user.open(Side::Checkpoint, scratch / "my.ckptscope");
    QCOMPARE(user.textOf("Verdict"), "Damaged values would be exported");
    user.click("Map");
    user.click("Accept it all the same");
    QCOMPARE(toneOf(user) + user.textOf("Values"), "warningdamaged");
}

void VerdictStripTest::aSlipThatDisplacesAKeyIsNotGreen()
{
    Driver user;
    user.document.start(
        {}, {{gui::Opened::from(checkpointOf("n.mean n.var")), gui::Opened::from(checkpointOf("n.mean n.var", 100))}});
    user.settle();
    QCOMPARE(toneOf(user), "good");
    user.dragOver("n.mean", "n.var");
    user.release();
    QCOMPARE(toneOf(user), "warning");
    QVERIFY(user.tasks().contains("Rule 1 displaces 1 key"));
}

void VerdictStripTest::aStrictExportWaitsForTheValues()
{
    std::mt19937 random(17);
    const auto matrix = [&random] {
        std::vector<float> values(256);
        std::ranges::generate(values, [&random] { return std::normal_distribution<float>()(random); });
        return floatTensor(values, {16, 16});
    };
    std::vector<NamedTensor> weights{{"a.weight", matrix()}, {"b.weight", matrix()}, {"c.weight", matrix()}};
    const gui::Opened checkpoint = openedWith(weights);
    weights[2].tensor = matrix();
    Driver user;
    user.document.setUsesValues(false);
    user.document.start({}, {{checkpoint, openedWith(weights)}});
    user.settle();
    user.press(Qt::Key_E, Qt::ControlModifier);
    user.click("Strict");
    QAbstractButton* write = user.button("Export");
    QTRY_VERIFY(write->isEnabled());

    user.document.setUsesValues(true);
    bool wasEnabled = write->isEnabled();
    user.waitUntil(
        [&] {
            wasEnabled = wasEnabled || write->isEnabled();
            return user.textOf("What stands in the way").contains("allows no doubts");
        },
        "the doubt reaches the dialog");
    QVERIFY(!wasEnabled);
    user.click("Cancel");
}

void VerdictStripTest::aFoldedRowSaysThatItIsReordered()
{
    for (const auto& [to, isReordered] : {std::pair("l.{i+8}", false), std::pair("l.{11-i}", true)}) {
        const Plan plan = planOf(layers("b.#.w:2 b.#.v:3", {0, 1, 2, 3}), layers("l.#.w:2 l.#.v:3", {8, 9, 10, 11}));
        Driver user;
        user.document.start(
            {}, {{gui::Opened::from(plan.checkpoint), gui::Opened::from(plan.model)}, {{MapRule{"b.{i}", to}}}});
        user.settle();
        QCOMPARE(user.count(Status::Matched), 8);
        QCOMPARE(user.lines().join('\n').contains("reordered"), isReordered);
    }
}

void VerdictStripTest::countsAreNeverCutWhileTheirSymbolsFit()
{
    std::vector<int> numbers(120);
    std::iota(numbers.begin(), numbers.end(), 0);
    const Plan plan = planOf(layers("l.#.a:2 l.#.b:2 l.#.c:2 l.#.d:2 l.#.e:2 l.#.x:2", numbers),
                             layers("l.#.a:2 l.#.b:3 l.#.c:2 l.#.k:2 l.#.m:5", numbers));
    Driver user;
    user.window.resize(1298, 740);
    user.document.start({}, {{gui::Opened::from(plan.checkpoint), gui::Opened::from(plan.model)}});
    for (const Rules& rules : {Rules{{MapRule{"d", "c"}}}, Rules{{MapRule{"d", "c"}}, {KeepRule{"k"}}}, Rules{}}) {
        user.document.editRules("edit", rules);
        user.settle();
        for (const QPushButton* chip : user.window.findChild<gui::FilterBar*>()->findChildren<QPushButton*>()) {
            QTRY_VERIFY2(!chip->isVisible() || chip->width() >= chip->sizeHint().width(), qPrintable(chip->text()));
        }
    }
}

void VerdictStripTest::aNoticeGoesWithTheStepThatItIsAbout()
{
    const Plan plan = planOf("a.w:2 spare.w:3", "b.w:2");
    Driver user;
    user.document.start({}, {{gui::Opened::from(plan.checkpoint), gui::Opened::from(plan.model)},
                             {{MapRule{"a", "b"}}, {DropRule{"spare"}}}});
    user.settle();
    const auto isSaid = [&user] {
        return std::ranges::any_of(user.window.findChildren<QLabel*>(), [](const QLabel* label) {
            return label->isVisible() && label->text().contains("not everything comes back");
        });
    };
    user.document.swapSides();
    user.settle();
    QVERIFY(isSaid());
    user.press(Qt::Key_Z, Qt::ControlModifier);
    QVERIFY(!isSaid());
}

TEST_SUITE(VerdictStripTest)
#include "verdict_strip_test.moc"
