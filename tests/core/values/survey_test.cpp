#include "core/export/npy.h"
#include "core/formats/open.h"
#include "core/text/json.h"
#include "core/values/survey.h"
#include "tests/support/support.h"

#include <QProcess>

using namespace ckptscope;
using namespace ckptscope::test;

/// Truth comes from PyTorch in float64, by way of survey_truth.py.
class SurveyTest : public QObject {
    Q_OBJECT

private slots:
    void numbersHistogramsAndNpyFilesAgreeWithPyTorch();
    void eachCellKeepsItsExtreme();
    void aTensorIsCutIntoAMatrix();
    void npyNeverReplacesAnInput();
};

namespace {

QString runTruth(const Scratch& scratch, const QString& step)
{
    QProcess python;
    python.setProcessChannelMode(QProcess::MergedChannels);
    python.setWorkingDirectory(scratch.path().c_str());
    python.start(TEST_PYTHON, {"-B", FIXTURES_DIR "/../core/values/survey_truth.py", step});
    return python.waitForFinished(100'000) && python.exitCode() == 0 ? QString() : "failed: " + python.readAll();
}

} // namespace

void SurveyTest::numbersHistogramsAndNpyFilesAgreeWithPyTorch()
{
    const Scratch scratch;
    QCOMPARE(runTruth(scratch, "write"), "");
    const CheckpointPtr checkpoint = openCheckpoint(scratch / "tensors.pt");
    Json found;
    for (const auto& [key, tensor] : checkpoint->weights()) {
        const Statistics statistics = surveyOf(tensor, {}, {.threads = 3}).statistics;
        const Histogram& histogram = statistics.histogram();
        found[key] = {
            {"counts",
             {statistics.count(), statistics.census().nans, statistics.census().infinities, statistics.census().zeros}},
            {"numbers",
             {statistics.mean(), statistics.deviation(), statistics.least(), statistics.most(), statistics.norm()}},
            {"width", histogram.width},
            {"bins", std::vector(histogram.counts.begin(), histogram.counts.begin() + histogram.bins())}};
        saveNpy(tensor, scratch / (key + ".npy"), {});
    }
    scratch.write("found.json", found.dump());
    const QString failure = runTruth(scratch, "verify");
    QVERIFY2(failure.isEmpty(), qPrintable(failure));
}

void SurveyTest::eachCellKeepsItsExtreme()
{
    constexpr int64_t rows = 1201;
    constexpr int64_t columns = 907;
    std::vector<float> values(rows * columns);
    for (int64_t place = 0; place < rows * columns; ++place) {
        values[place] = static_cast<float>(place * 7919 % 1'200'007) * (place % 3 == 0 ? -1.0F : 1.0F);
    }
    values[500 * columns + 400] = NAN;
    const Tensor tensor = floatTensor(values, {rows, columns});
    for (const Region& region :
         {Region{{0, 0}, {rows, columns}}, Region{{13, 101}, {1100, 650}}, Region{{499, 399}, {3, 2}}}) {
        const Heatmap heatmap = surveyOf(tensor, {{20, 30}, region, false}).heatmap;
        QVERIFY(heatmap.cells().rows <= 20 && heatmap.cells().columns <= 30);
        for (int64_t row = 0; row < region.size.rows; ++row) {
            for (int64_t column = 0; column < region.size.columns; ++column) {
                const Extent place{row / heatmap.cellSize().rows, column / heatmap.cellSize().columns};
                const Heatmap::Cell& cell = heatmap.at(place.rows, place.columns);
                const bool liesInside =
                    (cell.place / columns - region.start.rows) / heatmap.cellSize().rows == place.rows &&
                    (cell.place % columns - region.start.columns) / heatmap.cellSize().columns == place.columns;
                const float value = values[(region.start.rows + row) * columns + region.start.columns + column];
                const bool isExtreme = std::isnan(cell.value) ? std::isnan(values[cell.place])
                                                              : cell.value == values[cell.place] &&
                                                                    std::abs(value) <= std::abs(cell.value);
                if (!liesInside || !isExtreme) {
                    QFAIL(qPrintable(QString("at %1, %2").arg(row).arg(column)));
                }
            }
        }
    }
}

void SurveyTest::aTensorIsCutIntoAMatrix()
{
    QVERIFY((matrixOf({}) == Extent{1, 1}) && (matrixOf({7}) == Extent{1, 7}) &&
            (matrixOf({50'000, 1}) == Extent{50'000, 1}));
    QVERIFY((matrixOf({64, 16, 3, 3}) == Extent{64, 144}) && (matrixOf({8, 100, 700}) == Extent{800, 700}));
    QCOMPARE(surveyOf(floatTensor({}, {3, 0, 2})).share, 1);
}

void SurveyTest::npyNeverReplacesAnInput()
{
    const Scratch scratch;
    const auto input = scratch.write("model.npy", "weights");
    VERIFY_ERROR(ErrorKind::Refused, "input", saveNpy(floatTensor({1}, {1}), input, {input}));
    std::stop_source stop;
    stop.request_stop();
    QVERIFY_THROWS_EXCEPTION(Cancelled, saveNpy(floatTensor({1}, {1}), input, {}, {.stop = stop.get_token()}));
    QCOMPARE(readFile(input), "weights");
    QCOMPARE(scratch.list(), "model.npy");
}

TEST_SUITE(SurveyTest)
#include "survey_test.moc"
