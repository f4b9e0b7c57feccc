#include "app/gui/common/bar_plot.h"
#include "app/gui/common/theme.h"
#include "app/gui/values/heatmap_view.h"
#include "core/tensor/stored.h"
#include "tests/app/gui/job.h"

#include <QComboBox>
#include <QDoubleSpinBox>
#include <QHeaderView>
#include <QLineEdit>
#include <QTableView>
#include <QThread>
#include <QTreeWidget>

#include <cmath>

using namespace ckptscope;
using namespace ckptscope::test;

/// The values of a tensor, of two checkpoints against each other, and of a health check.
class InspectingTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void oneFileShowsItsSizes();
    void aKeyShowsItsNumbers();
    void anOutlierIsSeenAndFoundByZooming();
    void elementsAreSlicedAndSaved();
    void aLongReadShowsProgressAndStopsWithTheSelection();
    void changesAreListedSortedAndDrawn();
};

namespace {

using Weights = std::vector<NamedTensor>;

gui::Opened openedOf(const Weights& weights)
{
    return weights.empty() ? gui::Opened() : gui::Opened::from(checkpointWith(weights));
}

void show(Driver& user, const Weights& checkpoint, const Weights& model = {})
{
    user.document.start({}, {{openedOf(checkpoint), openedOf(model)}});
    user.settle();
}

Tensor counting(const Shape& shape)
{
    std::vector<float> values(elementCount(shape));
    std::iota(values.begin(), values.end(), 0.0F);
    return floatTensor(values, shape);
}

/// Zeros without end, from a slow disk.
class SlowSource : public ByteSource {
public:
    const std::string& name() const override { return m_name; }
    int64_t size() const override { return int64_t{1} << 40; }

    mutable std::atomic<int> reads = 0;

private:
    void readInBounds(int64_t /*offset*/, std::span<std::byte> out) const override
    {
        ++reads;
        QThread::msleep(5);
        std::ranges::fill(out, std::byte{});
    }

    std::string m_name = "slow";
};

} // namespace

void InspectingTest::oneFileShowsItsSizes()
{
    Job user("l.0.a:10x10 l.0.b:5 l.1.a:10x10 l.1.b:5 embed:100x4 head=embed", "");
    QVERIFY(!user.view(Side::Model)->isVisible());
    user.clickRow(Side::Checkpoint, "l");
    auto* scopes = user.find<QTreeWidget>("Size by scope");
    const auto lineOf = [](const QTreeWidget* list, int line) {
        const QTreeWidgetItem* item = list->topLevelItem(line);
        return QStringList{item->text(0), item->text(1), item->text(2), item->text(3)}.join(' ');
    };
    QCOMPARE(lineOf(scopes, 0), "a 2 200 800 B");
    user.click("All weights");
    QCOMPARE(user.textOf("Total size"), "5 tensors · 610 parameters · 2.4 kB · 1 tied key counted once");
    QCOMPARE(lineOf(user.find<QTreeWidget>("Size by type"), 0), "f32 5 610 2.4 kB");
    user.openKeys(Side::Model, "embed");
    QVERIFY(user.aligned()->isVisible() && !scopes->isVisible());
}

void InspectingTest::aKeyShowsItsNumbers()
{
    Driver user;
    const Weights weights{{"w", floatTensor({0, 3, 4, NAN, -INFINITY, 9}, {2, 3})}, {"empty", floatTensor({}, {0, 3})}};
    show(user, weights, {{"w", weights[0].tensor}, {"empty", weights[1].tensor}});
    user.clickRow(Side::Checkpoint, "w");
    QTRY_COMPARE_WITH_TIMEOUT(user.textOf("NaN, Inf and zeros"), "⚠ 1 NaN · 1 Inf · 1 zeros (16.7%)", 30'000);
    QCOMPARE(user.textOf("Statistics"), "mean 4 · std 3.742");
    user.press(Qt::Key_Down);
    QTRY_COMPARE(user.textOf("NaN, Inf and zeros"), "It has no elements.");
}

void InspectingTest::anOutlierIsSeenAndFoundByZooming()
{
    std::vector<float> values(size_t{1500} * 1000, 0.01F);
    values[700 * 1000 + 123] = -50;
    Driver user;
    show(user, {{"w", floatTensor(values, {1500, 1000})}});
    user.clickRow(Side::Checkpoint, "w");
    auto* heatmap = user.find<gui::HeatmapView>("Heatmap");
    QTRY_VERIFY(!heatmap->isReading());

    const QImage picture = heatmap->grab().toImage();
    QPoint outlier;
    for (int y = 2; y < picture.height() - 30; ++y) {
        for (int x = 2; x < picture.width() - 2; ++x) {
            outlier =
                outlier.isNull() && picture.pixelColor(x, y) == gui::theme().accent ? QPoint(x + 1, y + 1) : outlier;
        }
    }
    QVERIFY(!outlier.isNull());
    QTest::mouseMove(user.window.windowHandle(), heatmap->mapTo(&user.window, outlier));
    QVERIFY2(heatmap->accessibleDescription().startsWith("[700, 123] = -50, the extreme of"),
             qPrintable(heatmap->accessibleDescription()));
    user.click(heatmap, outlier);
    for (int step = 0; step < 6; ++step) {
        user.press(Qt::Key_Plus);
    }
    QTRY_COMPARE(heatmap->accessibleDescription(), "[700, 123] = -50");
    user.press(Qt::Key_Right);
    QCOMPARE(heatmap->accessibleDescription(), "[700, 124] = 0.01");
    user.press(Qt::Key_Return);
    const auto* table = user.find<QTableView>("Elements");
    QTRY_COMPARE(table->currentIndex().siblingAtColumn(123).data().toString(), "-50");
}

void InspectingTest::elementsAreSlicedAndSaved()
{
    const Scratch scratch;
    Driver user;
    show(user, {{"cube", counting({3, 4, 5})}, {"long", counting({25'000})}});
    user.clickRow(Side::Checkpoint, "cube");
    user.openTab("Elements");
    const auto* table = user.find<QTableView>("Elements");
    const auto cell = [table](int row, int column) { return table->model()->index(row, column).data().toString(); };
    user.click(user.find<QDoubleSpinBox>("Index in dimension 0"), {8, 8});
    user.type("2");
    QTRY_COMPARE(cell(3, 1), "56");
    QTest::keyClick(user.find<QComboBox>("Columns"), Qt::Key_Home);
    QTRY_COMPARE(cell(3, 1), "35");

    user.answerFileDialog((scratch / "cube.npy").c_str(), [&] { user.click("Save as .npy"); });
    QTRY_VERIFY(user.textOf("About the tensor").startsWith("✓ Wrote"));
    const std::string file = readFile(scratch / "cube.npy");
    QVERIFY(file.find("'shape': (3, 4, 5, )") != std::string::npos && file.ends_with(bytesOf(*counting({60}))));

    user.clickRow(Side::Checkpoint, "long");
    user.click(user.find<QDoubleSpinBox>("Index in dimension 0"), {8, 8});
    user.type("24999");
    QTRY_COMPARE(table->currentIndex().data().toString(), "24999");
}

void InspectingTest::aLongReadShowsProgressAndStopsWithTheSelection()
{
    const auto source = std::make_shared<SlowSource>();
    Driver user;
    show(user, {{"small", counting({3})}, {"vast", storedTensor(source, {DType::BF16, {1 << 19, 1 << 19}})}});
    user.clickRow(Side::Checkpoint, "vast");
    QTRY_VERIFY(user.textOf("NaN, Inf and zeros").startsWith("0% read: no NaN"));
    user.press(Qt::Key_Up);
    QTRY_VERIFY(user.textOf("Statistics").startsWith("mean  1\n"));
    QVERIFY(QThreadPool::globalInstance()->waitForDone(20'000));
    QVERIFY(source->reads > 0);
}

void InspectingTest::changesAreListedSortedAndDrawn()
{
    const Tensor base = floatTensor({3, 4}, {2});
    Driver user;
    show(user, {{"l.0.w", base}, {"l.1.w", floatTensor({3, 4.5}, {2})}, {"l.2.w", floatTensor({6, 8}, {2})}},
         {{"l.0.w", base}, {"l.1.w", base}, {"l.2.w", base}, {"head", base}});
    user.chooseFromMenuBar({"View", "Fold Repeated"});
    user.press(Qt::Key_D, Qt::ControlModifier);
    QTRY_COMPARE(user.textOf("Result of the comparison"), "1 identical, 2 different. Not compared: 1 missing.");
    QCOMPARE(user.lines().at(1), "l | ≠ 1 | l");
    user.positionOf(Side::Model, "l.0.w");
    QCOMPARE(user.lines().mid(2, 3), QStringList({"0.w | = identical | 0.w", "1.w | ≠ 0.1 | 1.w", "2.w | ≠ 1 | 2.w"}));
    auto* table = user.find<QTableView>("Changes by tensor");
    const auto cell = [table](int row, int column) { return table->model()->index(row, column).data().toString(); };
    QCOMPARE(QStringList({cell(0, 1), cell(0, 2), cell(0, 3), cell(0, 4)}).join(' '), "l.2.w 4 1 1.0000000");
    QHeaderView* header = table->horizontalHeader();
    user.click(header->viewport(), {header->sectionViewportPosition(4) + 20, 8});
    QCOMPARE(cell(0, 1), "l.1.w");

    auto* plot = user.find<gui::BarPlot>("Relative change by layer");
    QCOMPARE(plot->bars().at(1).caption, "l.1: 0.1");
    user.click(plot, {plot->width() - 5, 10});
    QCOMPARE(user.textOf("Selected row"), "l.2.w");
    QTRY_COMPARE(user.find<gui::HeatmapView>("Heatmap of the difference")->surveyor()->survey().heatmap.reach(), 4);

    user.click(user.find<QLineEdit>("atol"), {8, 8});
    user.type("0.5");
    user.press(Qt::Key_Return);
    QTRY_VERIFY(user.textOf("Result of the comparison").startsWith("1 identical, 1 within the tolerance, 1 different"));

    user.press(Qt::Key_I, Qt::ControlModifier);
    QTest::keyClick(user.find<QComboBox>("Which tensor"), Qt::Key_End);
    QTRY_VERIFY(user.find<QLabel>("Statistics")->text().contains("range 3 … 4\nnorm  5"));
    QCOMPARE(user.find<QComboBox>("Which tensor")->currentText(), "Difference");
    user.press(Qt::Key_Escape);

    user.click("Map");
    QVERIFY(user.lines().filter("identical").isEmpty());
}

TEST_SUITE(InspectingTest)
#include "inspecting_test.moc"
