#include "core/tensor/convert.h"
#include "core/tensor/masters.h"
#include "core/tensor/pieces.h"
#include "core/tensor/stored.h"
#include "core/tensor/transforms.h"
#include "tests/support/support.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

using namespace ckptscope;
using namespace ckptscope::test;

class TensorTest : public QObject {
    Q_OBJECT

private slots:
    void anySlabOfAnyViewHasTheRightElements();
    void anyBoxOfAReshapedTensorHasTheRightElements();
    void tilesAndSlicesReadAsTheWhole();
    void piecesMustTileTheirTensor();
    void everyOverlapIsFound();
    void aCopyMayBeRoundedEitherWay();
    void aViewMustStayInsideItsStorage();
    void onlyFiniteValuesCountAsOverflows();
};

namespace {

/// The storage index of an element of a view, by the definition.
int64_t indexIn(const StoredView& view, int64_t element)
{
    int64_t index = view.byteOffset / 4;
    for (size_t dim = view.shape.size(); dim-- > 0; element /= view.shape[dim]) {
        index += element % view.shape[dim] * view.strides[dim];
    }
    return index;
}

} // namespace

void TensorTest::anySlabOfAnyViewHasTheRightElements()
{
    std::vector<int32_t> storage(3'000'000);
    std::iota(storage.begin(), storage.end(), 0);
    const SourcePtr source =
        memorySource("file", std::string(reinterpret_cast<char*>(storage.data()), storage.size() * 4));
    std::mt19937 random(3);
    const auto below = [&random](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    const Shape someStrides{0, 1, 1, 2, 5, 9, 45, 1000, 1100, 70'000};

    for (int trial = 0; trial < 1500; ++trial) {
        StoredView view{DType::I32, {}, 4 * below(50)};
        for (int64_t dims = below(5); dims > 0; --dims) {
            view.shape.push_back(1 + below(9));
            view.strides.push_back(someStrides[below(std::ssize(someStrides))]);
        }
        Tensor tensor = storedTensor(source, view);
        if (trial % 3 == 0) {
            tensor = reshaped(tensor, {view.shape.rbegin(), view.shape.rend()});
        }
        const int64_t first = below(tensor->count());
        const std::vector<int64_t> values = readIntegers(*tensor, first, 1 + below(tensor->count() - first));
        for (int64_t i = 0; i < std::ssize(values); ++i) {
            QCOMPARE(values[i], indexIn(view, first + i));
        }
    }
}

void TensorTest::anyBoxOfAReshapedTensorHasTheRightElements()
{
    std::mt19937 random(4);
    const auto below = [&random](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    // The large factor makes gaps that are not worth reading.
    const Shape factors{2, 2, 3, 5, 1103};
    const auto someShape = [&] {
        Shape shape(1 + below(4), 1);
        for (const int64_t factor : factors) {
            shape[below(std::ssize(shape))] *= factor;
        }
        return shape;
    };
    std::vector<int32_t> storage(elementCount(factors));
    std::iota(storage.begin(), storage.end(), 0);
    const SourcePtr source =
        memorySource("file", std::string(reinterpret_cast<char*>(storage.data()), storage.size() * 4));

    for (int trial = 0; trial < 600; ++trial) {
        StoredView view{DType::I32, someShape()};
        view.strides = contiguousStrides(view.shape);
        if (trial % 2 == 0) {
            std::ranges::reverse(view.shape);
            std::ranges::reverse(view.strides);
        }
        const Shape shape = someShape();
        Box box = Box::whole(shape);
        for (size_t dim = 0; dim < shape.size(); ++dim) {
            box.start[dim] = below(shape[dim]);
            box.size[dim] = trial % 50 == 0 ? 0 : 1 + below(shape[dim] - box.start[dim]);
        }
        std::vector<int32_t> values(elementCount(box.size));
        reshaped(storedTensor(source, view), shape)->readBox(box, reinterpret_cast<std::byte*>(values.data()));

        const Shape strides = contiguousStrides(shape);
        const int64_t first = std::inner_product(strides.begin(), strides.end(), box.start.begin(), int64_t{0});
        const StoredView chosen{DType::I32, box.size, 4 * first, strides};
        std::vector<int32_t> expected;
        for (int64_t i = 0; i < std::ssize(values); ++i) {
            expected.push_back(static_cast<int32_t>(indexIn(view, indexIn(chosen, i))));
        }
        QCOMPARE(values, expected);
    }
}

void TensorTest::tilesAndSlicesReadAsTheWhole()
{
    std::vector<float> values(210);
    std::iota(values.begin(), values.end(), 0.0F);
    const Tensor whole = floatTensor(values, {5, 6, 7});
    std::mt19937 random(5);
    const auto below = [&random](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    for (int trial = 0; trial < 300; ++trial) {
        Tensor tensor = whole;
        for (int cuts = 0; cuts < 4; ++cuts) {
            const int64_t dim = below(3);
            const int64_t size = whole->shape()[dim];
            const int64_t at = below(size + 1);
            tensor = concatenated({sliced(tensor, dim, 0, at), sliced(tensor, dim, at, size - at)}, dim);
        }
        const int64_t first = below(210);
        const std::vector<double> slab = readReals(*tensor, first, 1 + below(210 - first));
        QVERIFY(std::equal(slab.begin(), slab.end(), values.begin() + first));
    }
}

void TensorTest::piecesMustTileTheirTensor()
{
    const Tensor half = floatTensor({1, 2}, {1, 2});
    QCOMPARE(floatsOf(*assembled(DType::F32, {2, 2}, {{{1, 0}, floatTensor({3, 4}, {1, 2})}, {{0, 0}, half}})),
             (std::vector<float>{1, 2, 3, 4}));
    QCOMPARE(assembled(DType::F32, {2, 2}, {{{0, 0}, half}})->reason(),
             "it has a hole: its pieces hold 2 of 4 elements");
    QVERIFY(assembled(DType::F32, {1, 4}, {{{0, 0}, half}, {{0, 1}, half}})->reason().ends_with("overlap"));
    QVERIFY(assembled(DType::F32, {1, 4}, {{{0, 0}, half}, {{0, 3}, half}})->reason().ends_with("outside it"));
}

void TensorTest::everyOverlapIsFound()
{
    constexpr int64_t side = 4;
    std::mt19937 random(1);
    const auto pieceAt = [](Shape start, Shape size) {
        return Piece{std::move(start), absentTensor(DType::F32, std::move(size), Presence::NamesOnly, {})};
    };
    for (int trial = 0; trial < 3000; ++trial) {
        std::vector<Piece> pieces;
        std::vector<int> covers(side * side * side);
        for (size_t count = 2 + random() % 4; count > 0; --count) {
            Box box;
            for (int dim = 0; dim < 3; ++dim) {
                box.size.push_back(1 + static_cast<int64_t>(random() % 2));
                box.start.push_back(static_cast<int64_t>(random() % (side - 1)));
            }
            forEachRun({side, side, side}, box, [&](int64_t first, int64_t length) {
                std::ranges::for_each(std::span(covers).subspan(first, length), [](int& each) { ++each; });
            });
            pieces.push_back(pieceAt(box.start, box.size));
        }
        QCOMPARE(assembled(DType::F32, {side, side, side}, pieces)->reason().ends_with("overlap"),
                 std::ranges::max(covers) > 1);
    }

    // Any number of columns is a grid. Beside a piece of another height they are not.
    constexpr int64_t many = 300'000;
    std::vector<Piece> columns;
    for (int64_t column = 0; column < many; ++column) {
        columns.push_back(pieceAt({0, column}, {2, 1}));
    }
    QVERIFY(assembled(DType::F32, {2, many}, columns)->presence() == Presence::NamesOnly);
    columns[0] = pieceAt({0, 0}, {1, 1});
    QVERIFY(QString::fromStdString(assembled(DType::F32, {2, many}, columns)->reason()).contains("lie on no grid"));
}

void TensorTest::aCopyMayBeRoundedEitherWay()
{
    // bf16 has 1, 1.0078125 and 1.015625 here.
    const auto agrees = [](float master, const std::string& copyBytes) {
        return !findDisagreement(*floatTensor({master}, {1}),
                                 *storedTensor(memorySource("file", copyBytes), {DType::BF16, {1}}));
    };
    QVERIFY(agrees(1.001F, "\x80\x3F") && agrees(1.001F, "\x81\x3F") && agrees(NAN, "\xC0\x7F"));
    QVERIFY(!agrees(1.001F, "\x82\x3F") && !agrees(NAN, "\x80\x3F") && !agrees(1.001F, "\x80\x7F"));
}

void TensorTest::aViewMustStayInsideItsStorage()
{
    const SourcePtr source = memorySource("file", std::string(16, '\0'));
    VERIFY_ERROR(ErrorKind::Damaged, "past the end", storedTensor(source, {DType::F32, {2, 2}, 4}));
    VERIFY_ERROR(ErrorKind::Damaged, "strides", storedTensor(source, {DType::F32, {2}, 8, {-1}}));
    VERIFY_ERROR(ErrorKind::Damaged, "overflows", storedTensor(source, {DType::F32, {3}, 0, {int64_t{1} << 62}}));
}

void TensorTest::onlyFiniteValuesCountAsOverflows()
{
    const Tensor tensor = floatTensor({65519, 65520, -1e9, INFINITY, NAN}, {5});
    SlabConverter converter;
    QCOMPARE(converter.read(*tensor, 0, 5, DType::F16).overflows, 2);
    QCOMPARE(converter.read(*tensor, 0, 5, DType::BF16).overflows, 0);
}

TEST_SUITE(TensorTest)
#include "tensor_test.moc"
