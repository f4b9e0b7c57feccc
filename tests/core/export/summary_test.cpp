#include "core/export/summary.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;

class SummaryTest : public QObject {
    Q_OBJECT

private slots:
    void eachFillSaysWhatItGave();
    void longListsAreFoldedAndBroken();
};

void SummaryTest::eachFillSaysWhatItGave()
{
    const Scratch scratch;
    for (const auto& [name, keys] :
         {std::pair("in.pt", "a"), {"model.pt", "a b c d"}, {"two.pt", "b c"}, {"none.pt", "b d:3"}}) {
        runExport(prepareExport(planOf(keys, ""), {.output = scratch / name, .sync = false}));
    }
    QStringList arguments{"export",    "in.pt",  "--model", "model.pt", "-o",   "out.pt",
                          "--dry-run", "--fill", "two.pt",  "none.pt",  "model"};
    const Outcome outcome = runCli(arguments, scratch.path());
    QVERIFY2(outcome.out.contains("  2 keys from two.pt\n  0 keys from none.pt\n  1 key from model.pt\n"),
             qPrintable(outcome.out));
    QCOMPARE(outcome.error.count("No key was filled in"), 1);
    QVERIFY(outcome.error.contains("No key was filled in from none.pt"));
    QCOMPARE(Json::parse(runCli(arguments << "--json", scratch.path()).out.toStdString())["filled_from"].dump(),
             R"([{"path":"two.pt","keys":2},{"path":"none.pt","keys":0},{"path":"model.pt","keys":1}])");
}

void SummaryTest::longListsAreFoldedAndBroken()
{
    const Scratch scratch;
    const Plan plan =
        planOf("a " + layers("teacher.layers.#.attention.query teacher.layers.#.attention.key teacher.layers.#.norm",
                             {0, 1, 2}),
               "a b");
    const ExportJob job = prepareExport(plan, {.output = scratch / "out.pt", .allowPartial = true});
    QCOMPARE(
        summaryLines(job, 2),
        (std::vector<std::string>{"1 key from the checkpoint", "1 model key left out, so loading needs strict=False: b",
                                  "9 checkpoint keys left behind:", "  teacher.layers.{0-2}.attention.query",
                                  "  teacher.layers.{0-2}.attention.key", "  and 1 more"}));
}

TEST_SUITE(SummaryTest)
#include "summary_test.moc"
