#include "app/gui/common/bar_plot.h"
#include "core/model/python_model.h"
#include "tests/app/gui/driver.h"
#include "tests/support/support.h"

#include <QDialog>
#include <QLineEdit>

using namespace ckptscope;
using namespace ckptscope::test;

class VerifyingTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void aRunMendsTheRulesAsOneStep();
};

void VerifyingTest::aRunMendsTheRulesAsOneStep()
{
    const Scratch scratch;
    const std::string model = FIXTURES_DIR "/../frameworks/plain_models.py:Model";
    describePythonModel({.target = model, .interpreter = TEST_PYTHON, .withValues = true}, scratch / "in.pt", false);
    Driver user;
    user.open(Side::Checkpoint, scratch / "in.pt");
    user.open(Side::Model, scratch / "in.pt");
    user.chooseFromMenuBar({"Rules", "Run Both"});
    auto* dialog = user.window.findChild<QDialog*>();
    for (const auto& [name, text] : std::map<QString, std::string>{{"Source", model},
                                                                   {"Model", model},
                                                                   {"Model’s arguments", R"({"pairs": true})"},
                                                                   {"Source’s interpreter", TEST_PYTHON},
                                                                   {"Model’s interpreter", TEST_PYTHON}}) {
        QTest::keyClicks(user.find<QLineEdit>(name), QString::fromStdString(text));
    }
    QTest::keyClick(dialog, Qt::Key_Return);
    QTRY_VERIFY_WITH_TIMEOUT(user.button("Use the Mended")->isEnabled(), 300'000);

    auto* plot = user.find<gui::BarPlot>("Difference by layer");
    QCOMPARE(plot->bars().size(), size_t{5});
    QTest::mouseClick(plot, Qt::LeftButton, {}, QPoint(plot->width() - 2, plot->height() / 2));
    QCOMPARE(user.aligned()->currentIndex().data().toString(), "head");
    // Until the mends are taken, the rules are known to be wrong.
    user.settle();
    QCOMPARE(user.window.findChild<QFrame*>("verdict")->property("tone"), "bad");
    QVERIFY(user.tasks().startsWith("The two models disagree"));

    QTest::mouseClick(user.button("Use the Mended"), Qt::LeftButton);
    user.settle();
    QVERIFY2(user.rules().contains("{i}.attn.(q|k) to pairs"), qPrintable(user.rules()));
    QVERIFY(std::ranges::count(user.document.advice()->verdict.evidence, Evidence::Outputs) > 0);
    QVERIFY(user.textOf("Outputs").startsWith("agree for"));
    user.press(Qt::Key_Z, Qt::ControlModifier);
    QCOMPARE(user.rules(), "");
    QCOMPARE(user.textOf("Outputs"), "differ");
}

TEST_SUITE(VerifyingTest)
#include "verifying_test.moc"
