#include "app/gui/common/text.h"
#include "core/remap/sources.h"
#include "core/tensor/convert.h"
#include "tests/app/gui/job.h"

#include <QLineEdit>

using namespace ckptscope;
using namespace ckptscope::test;

/// Bringing further checkpoints and adapters into the window.
class SourcesTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void aDroppedCheckpointGivesAScope();
    void aDroppedCheckpointCanBeOpenedInstead();
    void aScopeOfASourceIsDraggedIntoPlace();
    void checkpointsAreAveragedByWeights();
    void reloadingReadsASourceAgain();
    void quantizedWeightsAreDecodedInOneClick();
    void anAdapterFileIsAskedForItsAlpha();
    void averagedWeightsWithoutNamesAreOffered();

private:
    static std::filesystem::path speech(const char* name) { return corpus("sources-init-param") / name; }
    static void dropOnCheckpoint(Driver& driver, const std::filesystem::path& path);
    static const Target& targetOf(const Driver& driver, const char* key);
};

void SourcesTest::dropOnCheckpoint(Driver& driver, const std::filesystem::path& path)
{
    driver.drop({QUrl::fromLocalFile(gui::fromPath(path))}, {100, driver.window.height() / 2});
}

const Target& SourcesTest::targetOf(const Driver& driver, const char* key)
{
    return *std::ranges::find(driver.document.comparison()->plan->targets, key, &Target::key);
}

void SourcesTest::aDroppedCheckpointGivesAScope()
{
    Driver driver;
    driver.open(Side::Checkpoint, speech("asr.pt"));
    driver.open(Side::Model, speech("asr.pt"));
    dropOnCheckpoint(driver, speech("lm.pt"));
    driver.click("Take keys from it");
    driver.type("decoder");
    driver.press(Qt::Key_Tab, Qt::ShiftModifier);
    driver.type("^@lm.lm");
    driver.press(Qt::Key_Return);

    const Plan& plan = *driver.document.comparison()->plan;
    QCOMPARE(plan.sourceKeys(targetOf(driver, "decoder.layer.bias")), std::vector<std::string>{"@lm.lm.layer.bias"});
    QCOMPARE(plan.sourceKeys(targetOf(driver, "ctc.bias")), std::vector<std::string>{"ctc.bias"});
    driver.clickRow(Side::Model, "decoder.layer.bias");
    QVERIFY2(driver.lines().join('\n').contains("from @lm"), qPrintable(driver.lines().join('\n')));

    driver.press(Qt::Key_Z, Qt::ControlModifier);
    QVERIFY(driver.document.comparison()->plan->checkpoint->added().empty());
}

void SourcesTest::aDroppedCheckpointCanBeOpenedInstead()
{
    Driver driver;
    driver.open(Side::Checkpoint, speech("asr.pt"));
    dropOnCheckpoint(driver, speech("lm.pt"));
    QCOMPARE(driver.document.opened(Side::Checkpoint).checkpoint->path(), speech("asr.pt").string());
    driver.click("Open it instead");
    QCOMPARE(driver.document.opened(Side::Checkpoint).checkpoint->path(), speech("lm.pt").string());
}

void SourcesTest::aScopeOfASourceIsDraggedIntoPlace()
{
    Driver driver;
    driver.open(Side::Checkpoint, speech("asr.pt"));
    driver.open(Side::Model, speech("asr.pt"));
    driver.document.editRules("add", {sourceRule(speech("other.pt"), {}, {})});
    driver.settle();
    QVERIFY(driver.document.advice()->verdict.blocker);

    driver.dragOver("@other.decoder", "decoder");
    driver.release();
    const Plan& plan = *driver.document.comparison()->plan;
    QCOMPARE(plan.sourceKeys(targetOf(driver, "decoder.embed.bias")),
             std::vector<std::string>{"@other.decoder.embed.bias"});
    QCOMPARE(plan.sourceKeys(targetOf(driver, "ctc.bias")), std::vector<std::string>{"ctc.bias"});
    QVERIFY(!driver.document.advice()->verdict.blocker);
}

void SourcesTest::checkpointsAreAveragedByWeights()
{
    Driver driver;
    const auto firstBias = [&driver] { return readReals(*targetOf(driver, "ctc.bias").tensor, 0, 1)[0]; };
    driver.open(Side::Checkpoint, speech("other.pt"));
    const double other = firstBias();
    driver.open(Side::Checkpoint, speech("asr.pt"));
    const double own = firstBias();

    dropOnCheckpoint(driver, speech("other.pt"));
    driver.click("Average with it");
    QCOMPARE(driver.textOf("What is averaged"), "The mean of 2 checkpoints.");
    driver.click(driver.find<QLineEdit>("Weight 1"), {5, 5});
    driver.type("2");
    QVERIFY(!driver.button("Average")->isEnabled());
    driver.click(driver.find<QLineEdit>("Weight 2"), {5, 5});
    driver.type("-1");
    driver.click("Average");
    QCOMPARE(firstBias(), static_cast<float>(2 * own - other));
}

void SourcesTest::reloadingReadsASourceAgain()
{
    Driver driver;
    const Scratch scratch;
    copy_file(speech("ctc.pt"), scratch / "part.pt");
    driver.open(Side::Checkpoint, speech("asr.pt"));
    driver.document.editRules("add", {sourceRule(scratch / "part.pt", {}, {})});
    driver.settle();
    remove(scratch / "part.pt");
    copy_file(speech("lm.pt"), scratch / "part.pt");
    driver.press(Qt::Key_F5);
    QCOMPARE(driver.document.comparison()->plan->checkpoint->weights().back().key, "@part.head.bias");
}

void SourcesTest::quantizedWeightsAreDecodedInOneClick()
{
    Driver driver;
    driver.open(Side::Checkpoint, corpus("quant-gptq/model"));
    driver.open(Side::Model, corpus("quant-gptq/expected.safetensors"));
    QVERIFY2(driver.tasks().contains("The weights are quantized"), qPrintable(driver.tasks()));
    driver.click("Dequantize");
    QVERIFY(!driver.document.comparison()->plan->hasProblems());
}

void SourcesTest::anAdapterFileIsAskedForItsAlpha()
{
    Driver driver;
    driver.open(Side::Checkpoint, corpus("adapter-lora-torchtune/base.pt"));
    driver.answerFileDialog(gui::fromPath(corpus("adapter-lora-torchtune/adapter_0.pt")),
                            [&] { driver.chooseFromMenuBar({"Rules", "Merge an Adapter"}); });
    driver.waitUntil([] { return QApplication::activeModalWidget() != nullptr; }, "the rule's dialog");
    driver.waitUntil([&] { return driver.textOf("What is wrong with the rule").contains("does not record its alpha"); },
                     "the reason");
    driver.type("8");
    driver.press(Qt::Key_Return);
    QCOMPARE(driver.document.comparison()->plan->outcomes.at(0).problem, "");
    QVERIFY(driver.document.comparison()->plan->outcomes[0].hits > 0);
}

void SourcesTest::averagedWeightsWithoutNamesAreOffered()
{
    Driver driver;
    driver.document.setUsesValues(false);
    driver.open(Side::Checkpoint, corpus("ema-shadow-list/last.pt"));
    driver.open(Side::Model, corpus("ema-shadow-list/expected.safetensors"));
    driver.click("ema.shadow_params");
    const Plan& plan = *driver.document.comparison()->plan;
    QCOMPARE(plan.sourceKeys(targetOf(driver, "features.1.bias")), std::vector<std::string>{"@ema.2"});
    QCOMPARE(driver.document.advice()->verdict.standing(), Standing::Clear);
}

TEST_SUITE(SourcesTest)
#include "sources_test.moc"
