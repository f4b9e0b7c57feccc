#include "core/export/export.h"
#include "tests/app/gui/driver.h"
#include "tests/support/support.h"

#include <QLineEdit>
#include <QTreeWidget>

using namespace ckptscope;
using namespace ckptscope::test;

/// Rules from values: an example pair, or a model whose file holds related weights.
class LearningTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void anExampleGivesRulesAsOneStep();
    void unrelatedFilesGiveNone();
    void valuesSettleTheQuestionsUnlessSwitchedOff();
    void swappingSaysWhatDoesNotComeBack();
};

namespace {

/// A small Llama, and the same weights with other names and the other rotary layout.
struct TwoLayouts {
    Scratch scratch;
    std::filesystem::path model = corpus("sharded-llama-by-folder/tiny-llama");
    std::filesystem::path other = scratch / "other.safetensors";

    TwoLayouts()
    {
        const Rules rules = rulesOf(R"json({"rule": "rope-permute", "keys": "(q|k)_proj", "to": "pairs"},
                                           {"rule": "map", "from": "(gate|up)_proj", "to": "w(3|1)"},
                                           {"rule": "map", "from": "self_attn", "to": "attention"})json");
        runExport(prepareExport(makePlan(openCheckpoint(model), nullptr, rules), {.output = other}));
    }

    void openIn(Driver& user) const
    {
        user.open(Side::Checkpoint, other);
        user.open(Side::Model, model);
    }
};

void learnFrom(Driver& user, const std::filesystem::path& from)
{
    user.chooseFromMenuBar({"Rules", "Learn from"});
    user.find<QLineEdit>("In the checkpoint’s layout")->setFocus();
    user.type(QString::fromStdString(from));
    user.click("Learn");
    user.waitUntil([&] { return user.find<QLabel>("What was learnt")->isVisible(); }, "the lesson");
}

} // namespace

void LearningTest::anExampleGivesRulesAsOneStep()
{
    const TwoLayouts files;
    Driver user;
    files.openIn(user);
    learnFrom(user, files.other);
    QVERIFY(user.find<QLabel>("What was learnt")->text().endsWith("30 exact."));
    QCOMPARE(user.find<QTreeWidget>("Keys of the example")->topLevelItem(0)->text(0), "exact");
    user.click("Use These Rules");
    QVERIFY2(user.rules().contains("to halves"), qPrintable(user.rules()));
    QCOMPARE(user.count(Status::Matched), 30);
    QCOMPARE(user.document.advice()->verdict.standing(), Standing::Clear);
    user.press(Qt::Key_Z, Qt::ControlModifier);
    QCOMPARE(user.rules(), "");
    QVERIFY(user.document.decisions().empty());
}

void LearningTest::unrelatedFilesGiveNone()
{
    const TwoLayouts files;
    Driver user;
    files.openIn(user);
    learnFrom(user, corpus("safetensors-dtypes/model.safetensors"));
    QVERIFY(user.find<QLabel>("What was learnt")->text().startsWith("Nothing was learnt"));
    user.click("Cancel");
    QCOMPARE(user.rules(), "");
}

void LearningTest::valuesSettleTheQuestionsUnlessSwitchedOff()
{
    const TwoLayouts files;
    Driver user;
    files.openIn(user);
    user.press(Qt::Key_Return, Qt::ControlModifier);
    QVERIFY2(user.rules().contains("to halves"), qPrintable(user.rules()));
    QCOMPARE(user.document.advice()->verdict.standing(), Standing::Clear);
    QCOMPARE(user.textOf("Values"), "samples equal or close for 30");
    user.chooseFromMenuBar({"Rules", "Suggest by Values"});
    user.waitUntil([&] { return user.document.advice()->verdict.standing() == Standing::Doubtful; }, "the doubt");
}

void LearningTest::swappingSaysWhatDoesNotComeBack()
{
    const TwoLayouts files;
    Driver user;
    user.open(Side::Checkpoint, files.model);
    user.document.editRules("drop", rulesOf(R"({"rule": "drop", "keys": "lm_head"})"));
    user.settle();
    user.chooseFromMenuBar({"File", "Swap"});
    QVERIFY(std::ranges::any_of(user.window.findChildren<QLabel*>(), [](const QLabel* label) {
        return label->isVisible() && label->text().contains("Rule 1 (drop) leaves these out: lm_head.weight");
    }));
}

TEST_SUITE(LearningTest)
#include "learning_test.moc"
