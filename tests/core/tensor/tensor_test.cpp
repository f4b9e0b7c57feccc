#include "core/io/text.h"
#include "core/tensor/convert.h"
#include "core/tensor/fold.h"
#include "core/tensor/key_tree.h"
#include "core/tensor/masters.h"
#include "core/tensor/pieces.h"
#include "core/tensor/stored.h"
#include "core/tensor/transforms.h"
#include "tests/support/support.h"

#include <cmath>
#include <numeric>
#include <random>

using namespace ckptscope;
using namespace ckptscope::test;

class TensorTest : public QObject {
    Q_OBJECT

private slots:
    void anySlabOfAnyViewHasTheRightElements();
    void aBoxOfAReshapedTensorHasTheRightElements();
    void tilesAndSlicesReadAsTheWhole();
    void piecesMustTileTheirTensor();
    void aCopyMayBeRoundedEitherWay();
    void aViewMustStayInsideItsStorage();
    void onlyFiniteValuesCountAsOverflows();
    void theRootFollowsWrappersAndLoneDicts();
    void tensorsOutsideTheWeightsAreNamed();
    void foldsStandForExactlyTheirKeys();
    void theKeyTreeSortsLayersAndMergesLoneKeys();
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

Node dict(std::string name, std::vector<Node> children, Node::Kind kind = Node::Kind::Dict)
{
    return {.name = std::move(name), .kind = kind, .children = std::move(children)};
}

Node leaf(std::string name, const Shape& shape = {1})
{
    return tensorNode(std::move(name), floatTensor({0}, shape));
}

std::string rootOf(std::vector<Node> children)
{
    const Node top = dict({}, std::move(children));
    return findWeightsRoot(top).path;
}

QString folded(const std::string& keys)
{
    std::vector<Fold> folds;
    for (const std::string_view key : split(keys, ' ')) {
        folds.push_back({std::string(key), {}, {}});
    }
    QStringList names;
    for (const Fold& fold : foldKeys(folds)) {
        names << QString::fromStdString(fold.name);
    }
    return names.join(' ');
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

void TensorTest::aBoxOfAReshapedTensorHasTheRightElements()
{
    std::vector<float> values(24);
    std::iota(values.begin(), values.end(), 0.0F);
    std::vector<float> box(8);
    reshaped(floatTensor(values, {24}), {2, 3, 4})
        ->readBox({{0, 1, 1}, {2, 2, 2}}, reinterpret_cast<std::byte*>(box.data()));
    QCOMPARE(box, (std::vector<float>{5, 6, 9, 10, 17, 18, 21, 22}));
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

void TensorTest::theRootFollowsWrappersAndLoneDicts()
{
    const Node optimizer = dict("opt", {dict("state", {leaf("m")}), dict("param_groups", {})});
    const Node name{"model", Node::Kind::String, "tiny"};
    QCOMPARE(rootOf({dict("ema", {leaf("w")}), dict("state_dict", {dict("module", {leaf("w")})})}),
             "state_dict.module");
    QCOMPARE(rootOf({name, optimizer, leaf("loss", {}), dict("net", {leaf("w")})}), "net");
    QCOMPARE(rootOf({dict("all", {optimizer}, Node::Kind::List), dict("net", {leaf("w")})}), "net");
    QCOMPARE(rootOf({leaf("bias"), dict("net", {leaf("w")})}), "");
    QCOMPARE(rootOf({dict("g", {leaf("w")}), dict("d", {leaf("w")})}), "");
    QCOMPARE(rootOf({dict("model", {dict("model", {leaf("w")}, Node::Kind::Module)}, Node::Kind::Module)}), "model");
    QCOMPARE(rootOf({dict("trainer", {dict("model", {leaf("w")})}, Node::Kind::Object)}), "trainer.model");
}

void TensorTest::tensorsOutsideTheWeightsAreNamed()
{
    auto contents = std::make_shared<Contents>();
    contents->tree =
        dict({}, {dict("model", {leaf("w"), leaf("a._extra_state"), dict("box", {leaf("x")}, Node::Kind::Object)}),
                  dict("ema.v1", {leaf("w")})});
    const Checkpoint checkpoint(contents, std::nullopt);
    QCOMPARE(checkpoint.weights().size(), size_t{1});
    QCOMPARE(checkpoint.extraState().size(), size_t{1});
    QVERIFY(checkpoint.warnings().at(0).ends_with("model.box.x, ema.v1.w"));
    QCOMPARE(checkpoint.withRoot("ema.v1")->weights().at(0).key, "w");
    VERIFY_ERROR(ErrorKind::BadArgument, "'ema.v1'", checkpoint.withRoot("ema"));
}

void TensorTest::foldsStandForExactlyTheirKeys()
{
    QCOMPARE(folded("h.0.w h.1.w h.2.w h.5.w h.0.b top"), "h.{0-2,5}.w h.0.b top");
    QCOMPARE(folded("h.0.e.0 h.0.e.1 h.1.e.0 h.1.e.1 h.2.e.0"), "h.{0-1}.e.{0-1} h.2.e.0");
}

void TensorTest::theKeyTreeSortsLayersAndMergesLoneKeys()
{
    const CheckpointPtr checkpoint = checkpointOf("z.10.w z.10.b z.2.w z.2.b a.fc.w:3");
    const KeyTree tree(checkpoint->weights());
    QCOMPARE(tree.weightsUnder(KeyTree::top), (std::vector<size_t>{2, 3, 0, 1, 4}));
    QCOMPARE(tree[tree.find("a.fc.w")].label, "fc.w");
    QCOMPARE(tree[tree.find("z")].parameters, 8);
}

QTEST_GUILESS_MAIN(TensorTest)
#include "tensor_test.moc"
