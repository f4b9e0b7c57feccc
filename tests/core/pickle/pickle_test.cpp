#include "core/formats/torch/pickle_text.h"
#include "core/pickle/reader.h"
#include "core/pickle/writer.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace std::string_literals;

class PickleTest : public QObject {
    Q_OBJECT

private slots:
    void values_data();
    void values();
    void aContainerCanHoldItself();
    void python2PassesAnOrderedDictItsItems();
    void malformedPicklesNameTheFile();
    void theWriterUsesWideIntegersWhereNeeded();
};

namespace {

pickle::Graph read(const std::string& bytes)
{
    return pickle::read(*memorySource("data.pkl", bytes));
}

} // namespace

void PickleTest::values_data()
{
    QTest::addColumn<QByteArray>("bytes");
    QTest::addColumn<QString>("value");
    const auto row = [](const char* name, const std::string& bytes, const char* value) {
        QTest::newRow(name) << QByteArray::fromStdString(bytes) << value;
    };
    row("protocol 0", "(I01\nL-7L\nF0.5\nVcaf\xe9\\u4e2d\nt.", "(True, -7, 0.5, 'café中')");
    row("Python 2 quoted", "S'a\\'\\x41\\102\\t'\np0\n.", "a'AB\t");
    row("Python 2 latin-1", "U\x01\xe9.", "é");
    row("negative long", "\x8a\x02\x7f\xff.", "-129");
    row("long past 64 bits", "\x8a\x09\0\0\0\0\0\0\0\0\xff."s, "-0x10000000000000000");
    row("big-endian float", "G\x3f\xf8\0\0\0\0\0\0."s, "1.5");
    row("set as a call",
        "c__builtin__\nset\n](K\x01K\x02"
        "e\x85R.",
        "(1, 2)");
    row("bytes as a call",
        "c_codecs\nencode\nX\x03\0\0\0\xc3\xbf"
        "aU\x06latin1\x86R."s,
        "2 bytes");
    row("old-style instance", "(K\x05imod\nCls\n.", "mod.Cls(5)");
    row("a call is only recorded", "cos\nsystem\nU\x04true\x85R.", "os.system('true')");
}

void PickleTest::values()
{
    QFETCH(QByteArray, bytes);
    QTEST(QString::fromStdString(pickleText(*read(bytes.toStdString()).root)), "value");
}

void PickleTest::aContainerCanHoldItself()
{
    const pickle::Graph graph = read("]q\0h\0a."s);
    QCOMPARE(&graph.root->item(0), graph.root);
}

void PickleTest::python2PassesAnOrderedDictItsItems()
{
    const pickle::Graph graph = read("ccollections\nOrderedDict\n](](U\x01wK\x07"
                                     "ee\x85R.");
    QCOMPARE((*graph.root)["w"].integer, 7);
}

void PickleTest::malformedPicklesNameTheFile()
{
    for (const std::string& bytes :
         {"."s, "h\x01."s, "K\x01t."s, "}(K\x01u."s, "(o."s, "\xfe"s, "\x80\x09N."s, "Ix\n."s}) {
        VERIFY_ERROR(ErrorKind::Damaged, "data.pkl", read(bytes));
    }
    for (const std::string& bytes :
         {"N"s, "cos\nsys"s, "\x8e\xff\xff\xff\xff\xff\xff\xff\x7f"s, "T\xff\xff\xff\xff."s}) {
        VERIFY_ERROR(ErrorKind::Truncated, "data.pkl", read(bytes));
    }
}

void PickleTest::theWriterUsesWideIntegersWhereNeeded()
{
    const std::vector<int64_t> numbers{-1, int64_t{1} << 31, int64_t{1} << 40};
    QCOMPARE(read(pickle::Writer().tuple(numbers).finish()).root->integers().value(), numbers);
}

TEST_SUITE(PickleTest)
#include "pickle_test.moc"
