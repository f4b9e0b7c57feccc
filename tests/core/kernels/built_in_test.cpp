#include "core/kernels/aten.h"
#include "core/kernels/built_in.h"
#include "tests/support/suite.h"

#include <random>

using namespace ckptscope::kernels;

/// The truth is LibTorch's, through the module.
class BuiltInTest : public QObject {
    Q_OBJECT

private slots:
    void codesAreDecodedToTheSameBits();
    void rowsAddUpToTheSameBits();
    void statisticsAgree();
    void productsAgree();
};

namespace {

std::vector<double> normalValues(size_t count, unsigned seed)
{
    std::mt19937 random(seed);
    std::vector<double> values(count);
    std::ranges::generate(values, [&] { return std::normal_distribution(1.0, 3.0)(random); });
    return values;
}

/// With the top bit of each exponent clear, so that no float is a NaN.
std::vector<uint8_t> arbitraryBytes(size_t count)
{
    std::mt19937 random(count);
    std::vector<uint8_t> bytes(count);
    std::ranges::generate(bytes, [&] { return static_cast<uint8_t>(random() & 0xBF); });
    return bytes;
}

} // namespace

void BuiltInTest::codesAreDecodedToTheSameBits()
{
    using Scheme = Dequantize::Scheme;
    constexpr size_t count = 600;
    const std::vector<uint8_t> codes = arbitraryBytes(4 * count);
    const std::vector<double> scales = normalValues(3, 1);
    const std::vector<double> zeros{3, -7, 0.3};
    for (const char* type : {"int8", "uint8", "int32"}) {
        for (const Scheme scheme : {Scheme::PerTensor, Scheme::PerChannel, Scheme::PerChannelFloat}) {
            std::vector<uint32_t> ours(count);
            std::vector<uint32_t> theirs(count);
            Dequantize job{scheme, type, codes.data(), 2, 3, 100, scales.data(), zeros.data(), theirs.data()};
            run(job);
            job.out = ours.data();
            QVERIFY(!builtInArithmetic().dequantize(job));
            QCOMPARE(ours, theirs);
        }
    }
}

void BuiltInTest::rowsAddUpToTheSameBits()
{
    const std::vector<uint8_t> rows = arbitraryBytes(960);
    const std::vector<int64_t> from{0, 2, 1};
    const std::vector<int64_t> to{1, 1, 0};
    for (const char* type : {"float64", "float32", "float16", "bfloat16", "int64", "int16", "uint8", "complex64"}) {
        std::vector<uint8_t> ours(640);
        std::vector<uint8_t> theirs(640);
        AddRows job{type, 20, rows.data(), 3, theirs.data(), 2, from.data(), to.data(), 3};
        run(job);
        job.out = ours.data();
        QVERIFY(!builtInArithmetic().addRows(job));
        QVERIFY2(ours == theirs, type);
        job.outRowCount = 1;
        QVERIFY(builtInArithmetic().addRows(job));
    }
}

void BuiltInTest::statisticsAgree()
{
    const std::vector<double> a = normalValues(1000, 2);
    std::vector<double> b = normalValues(1000, 3);
    std::copy_n(a.begin(), 100, b.begin());
    std::array<Summary, 2> summaries;
    run(Summarise{a.data(), 1000, summaries.data()});
    builtInArithmetic().summarise({a.data(), 1000, &summaries[1]});
    for (const auto field : {&Summary::least, &Summary::most, &Summary::mean, &Summary::squaredDeviations}) {
        QCOMPARE(summaries[1].*field, summaries[0].*field);
    }

    std::array<std::vector<int64_t>, 2> bins{std::vector<int64_t>(12), std::vector<int64_t>(12)};
    run(CountBins{a.data(), 1000, 0.5, -4, 12, bins[0].data()});
    builtInArithmetic().countBins({a.data(), 1000, 0.5, -4, 12, bins[1].data()});
    QCOMPARE(bins[1], bins[0]);

    std::vector<double> difference;
    std::ranges::transform(a, b, std::back_inserter(difference), std::minus());
    for (const double tolerance : {0.0, 0.7}) {
        std::array<Gap, 2> gaps;
        builtInArithmetic().measureGap({a.data(), b.data(), difference.data(), 1000, tolerance, tolerance, &gaps[1]});
        run(MeasureGap{a.data(), b.data(), difference.data(), 1000, tolerance, tolerance, gaps.data()});
        QCOMPARE(gaps[1].differing, gaps[0].differing);
        QCOMPARE(gaps[1].beyondTolerance, gaps[0].beyondTolerance);
        for (const auto field :
             {&Gap::largest, &Gap::squaredDifference, &Gap::squaredA, &Gap::squaredB, &Gap::product}) {
            QCOMPARE(gaps[1].*field, gaps[0].*field);
        }
    }
}

void BuiltInTest::productsAgree()
{
    const std::vector<double> left = normalValues(6, 4);
    const std::vector<double> right = normalValues(12, 5);
    std::vector<double> ours = normalValues(8, 6);
    std::vector<double> theirs = ours;
    run(AddProduct{2, 3, 4, left.data(), right.data(), 0.5, theirs.data()});
    builtInArithmetic().addProduct({2, 3, 4, left.data(), right.data(), 0.5, ours.data()});
    for (size_t i = 0; i < ours.size(); ++i) {
        QCOMPARE(ours[i], theirs[i]);
    }
}

TEST_SUITE(BuiltInTest)
#include "built_in_test.moc"
