#include "core/pickle/packed.h"
#include "core/pickle/writer.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace std::string_literals;

class PackedTest : public QObject {
    Q_OBJECT

private slots:
    void integersOfEverySizeKeepTheirValues();
    void batchesKeepTheirOrder();
    void anInstanceIsFoundThroughTheMemo();
    void equalTextsAreStoredOnce();
    void valuesReachAcrossBlocks();
    void malformedPicklesNameTheFile();
};

namespace {

pickle::PackedGraph packed(const std::string& bytes)
{
    return pickle::readPacked(*memorySource(".metadata", bytes));
}

pickle::PackedValue rootOf(const pickle::PackedGraph& graph)
{
    return {graph, graph.root};
}

} // namespace

void PackedTest::integersOfEverySizeKeepTheirValues()
{
    const std::vector<int64_t> numbers{0, 255, -1, INT32_MAX, int64_t{1} << 31, int64_t{5} << 32, INT64_MIN};
    QCOMPARE(rootOf(packed(pickle::Writer().tuple(numbers).finish())).integers().value(), numbers);
    QVERIFY(!rootOf(packed("K\x01N\x86.")).integers());
}

void PackedTest::batchesKeepTheirOrder()
{
    const pickle::PackedGraph list = packed("](I1\nI2\neI3\na(e(I4\nI5\ne.");
    QCOMPARE(rootOf(list).integers().value(), (Shape{1, 2, 3, 4, 5}));
    QCOMPARE(rootOf(list).items().at(3).integer(), 4);

    const pickle::PackedGraph dict = packed("ccollections\nOrderedDict\n)R(Va\nI1\nVb\nI2\nuVc\nI3\ns.");
    std::string text;
    for (const auto& [key, value] : rootOf(dict).entries()) {
        text += key.text() + std::to_string(value.integer());
    }
    QCOMPARE(text, "a1b2c3");
}

void PackedTest::anInstanceIsFoundThroughTheMemo()
{
    // It is remembered before it has its state, as Python does it.
    const pickle::PackedGraph graph = packed("cmod\nChunk\n)\x81p0\n}Vsizes\nctorch\nSize\nI7\nI8\n\x86\x85Rsb0g0\n.");
    QCOMPARE(rootOf(graph).shortName(), "Chunk");
    QCOMPARE(rootOf(graph).attribute("sizes").integers().value(), (Shape{7, 8}));
    QVERIFY(rootOf(graph).attribute("offsets").attribute("more").is(pickle::Kind::None));
}

void PackedTest::equalTextsAreStoredOnce()
{
    const pickle::PackedGraph graph = packed("(Vweight\nVbias\nVweight\nl.");
    QCOMPARE(graph.texts.size(), 2U);
    QCOMPARE(rootOf(graph).items().at(2).text(), "weight");
}

void PackedTest::valuesReachAcrossBlocks()
{
    std::string bytes = "(";
    for (int64_t number = 0; number < 10'000; ++number) {
        bytes += "I" + std::to_string(-number) + "\n";
    }
    const pickle::PackedGraph graph = packed(bytes + "t.");
    const std::vector<pickle::PackedValue> items = rootOf(graph).items();
    QCOMPARE(items.size(), 10'000U);
    for (int64_t number = 0; number < 10'000; ++number) {
        QCOMPARE(items[number].integer(), -number);
    }
}

void PackedTest::malformedPicklesNameTheFile()
{
    for (const std::string& bytes :
         {"."s, "h\x01."s, "K\x01t."s, "}(K\x01u."s, "(o."s, "NNa."s, ")Na."s, "}Na."s, "]NNs."s, "Nq\x05."s}) {
        VERIFY_ERROR(ErrorKind::Damaged, ".metadata", packed(bytes));
    }
    VERIFY_ERROR(ErrorKind::Truncated, ".metadata", packed("N"));
}

TEST_SUITE(PackedTest)
#include "packed_test.moc"
