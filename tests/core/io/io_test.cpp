#include "core/io/inflate.h"
#include "core/io/parallel.h"
#include "core/io/platform/atomic_output.h"
#include "core/io/platform/local_file.h"
#include "core/io/zip_layout.h"
#include "core/io/zip_reader.h"
#include "core/io/zstd.h"
#include "core/text/json.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"
#include "tests/support/support.h"

#include <QDir>

#include <zlib.h>
#include <zstd.h>

#include <random>

using namespace ckptscope;
using namespace ckptscope::test;

class IoTest : public QObject {
    Q_OBJECT

private slots:
    void aFileThatChangesIsAnErrorAndNotOtherBytes();
    void manyFilesShareFewDescriptors();
    void aDeflatedMemberReadsInAnyOrder();
    void aZstdStreamReadsInAnyOrder();
    void aZipPast4GiBIsAlignedAndReadsBack();
    void anOutputThatIsNotCommittedLeavesNothing();
    void aKilledWritersFolderIsPutBack();
    void longNamesThatBeginAlikeKeepTheirDraftsApart();
    void parallelWorkReportsItsFirstFailure();
    void jsonKeepsOrderAndWhatPythonWrites();
    void textIsDecodedAndMadeSafe();
};

namespace {

std::string deflated(const std::string& bytes)
{
    uLongf size = compressBound(bytes.size());
    std::string packed(size, '\0');
    compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
             bytes.size());
    return packed.substr(2, size - 6); // without zlib's header and checksum
}

} // namespace

void IoTest::aFileThatChangesIsAnErrorAndNotOtherBytes()
{
    const Scratch scratch;
    const auto path = scratch.write("weights", "old bytes");
    const SourcePtr file = openLocalFile(path);
    QCOMPARE(file->readString(4, 5), "bytes");

    const auto written = last_write_time(path);
    scratch.write("weights", "new bytes");
    last_write_time(path, written + std::chrono::milliseconds(1));
    VERIFY_ERROR(ErrorKind::Io, "has changed", file->readString(0, 3));
    resize_file(path, 2);
    VERIFY_ERROR(ErrorKind::Io, "has changed", file->readString(4, 5));
}

void IoTest::manyFilesShareFewDescriptors()
{
    const Scratch scratch;
    std::vector<SourcePtr> files(900);
    for (size_t i = 0; i < files.size(); ++i) {
        files[i] = openLocalFile(scratch.write(std::to_string(i), std::to_string(i)));
    }
    for (size_t i = 0; i < files.size(); ++i) {
        QCOMPARE(files[i]->head(9), std::to_string(i));
    }
    QVERIFY(QDir("/proc/self/fd").count() < 550);
}

void IoTest::aDeflatedMemberReadsInAnyOrder()
{
    std::mt19937 random(1);
    std::string bytes(5'000'000, '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(random() % 7); });
    const SourcePtr packed = memorySource("zip", deflated(bytes));
    const uint32_t crc = crc32Of(std::as_bytes(std::span(bytes)));
    const SourcePtr source = inflatedSource(packed, std::ssize(bytes), crc);
    for (int i = 0; i < 60; ++i) {
        const size_t offset = random() % bytes.size();
        const size_t length = std::min<size_t>(random() % 300'000, bytes.size() - offset);
        QVERIFY(source->readString(offset, length) == bytes.substr(offset, length));
    }
    QVERIFY(source->head(std::ssize(bytes)) == bytes);
    VERIFY_ERROR(ErrorKind::Damaged, "checksum", inflatedSource(packed, std::ssize(bytes), crc + 1)->head(1 << 30));
    VERIFY_ERROR(ErrorKind::Damaged, "declared size", inflatedSource(packed, std::ssize(bytes) + 1, 0)->head(1 << 30));
}

void IoTest::aZstdStreamReadsInAnyOrder()
{
    std::string bytes;
    for (int number = 0; bytes.size() < 20'000'000; ++number) {
        bytes += std::to_string(number);
    }
    std::string packed(ZSTD_compressBound(bytes.size()), '\0');
    packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
    const SourcePtr source = zstdSource(memorySource("item", packed));
    QCOMPARE(source->size(), std::ssize(bytes));
    for (const int64_t offset : {17'000'000, 5, 9'000'000, 8'000'000}) {
        QVERIFY(source->readString(offset, 2'500'000) == bytes.substr(offset, 2'500'000));
    }
    VERIFY_ERROR(ErrorKind::Damaged, "zstd says", zstdSource(memorySource("item", "not zstd")));
}

void IoTest::aZipPast4GiBIsAlignedAndReadsBack()
{
    const Scratch scratch;
    ZipLayout layout;
    QCOMPARE(layout.add("a/large", int64_t{5} << 30) % 64, 0);
    const int64_t offset = layout.add("a/after", 3);
    QCOMPARE(offset % 64, 0);

    OutputFile file(scratch / "sparse.zip", "sparse.zip");
    std::vector<Blob> blobs = layout.framing(std::vector<uint32_t>{1, 2});
    blobs.push_back({offset, "xyz"});
    for (const Blob& blob : blobs) {
        file.write(blob.offset, std::as_bytes(std::span(blob.bytes)));
    }
    file.close(false);

    const SourcePtr source = openLocalFile(scratch / "sparse.zip");
    QCOMPARE(source->size(), layout.fileSize());
    const ZipReader zip(source);
    QCOMPARE(zip.find("a/large")->size, int64_t{5} << 30);
    QCOMPARE(zip.open(*zip.find("a/after"))->head(9), "xyz");
}

void IoTest::anOutputThatIsNotCommittedLeavesNothing()
{
    const Scratch scratch;
    const auto target = scratch.write("out", "old");
    {
        const AtomicOutput output(target);
        OutputFile(output.draft(), "out").close(false);
        recoverOutput(target);
        QVERIFY2(exists(output.draft()), "a live writer's draft was removed");
    }
    VERIFY_ERROR(ErrorKind::Io, "exists", writeFileAtomically(target, "new", false));
    QCOMPARE(scratch.list(), "out");
    QCOMPARE(readFile(target), "old");
    writeFileAtomically(target, "new", true);
    QCOMPARE(readFile(target), "new");
}

void IoTest::aKilledWritersFolderIsPutBack()
{
    const Scratch scratch;
    scratch.write(".out.ckptscope-AbCdEf/lock", "");
    scratch.write(".out.ckptscope-AbCdEf/new/shard", "half");
    scratch.write(".out.ckptscope-AbCdEf/old/shard", "whole");
    recoverOutput(scratch / "out");
    QCOMPARE(scratch.list(), "out");
    QCOMPARE(readFile(scratch / "out/shard"), "whole");
}

void IoTest::longNamesThatBeginAlikeKeepTheirDraftsApart()
{
    const Scratch scratch;
    const std::string stem(240, 'x');
    const std::string workspace = AtomicOutput(scratch / (stem + "1")).draft().parent_path().filename();
    scratch.write(workspace + "/lock", "");
    scratch.write(workspace + "/old/shard", "whole");
    recoverOutput(scratch / (stem + "2"));
    QCOMPARE(scratch.list().toStdString(), workspace);
    recoverOutput(scratch / (stem + "1"));
    QCOMPARE(readFile(scratch / (stem + "1/shard")), "whole");
}

void IoTest::parallelWorkReportsItsFirstFailure()
{
    VERIFY_ERROR(ErrorKind::Damaged, "number 5.", parallelFor(100, 4, [](size_t index, unsigned) {
                     if (index >= 5) {
                         throw damaged("file", "number " + std::to_string(index));
                     }
                 }));
}

void IoTest::jsonKeepsOrderAndWhatPythonWrites()
{
    const std::string text = R"({"z": [1, -Infinity, NaN], "a": "NaN \" Infinity", "m": {"x": 1e-05}})";
    QCOMPARE(inlineJson(readJson(*memorySource("config.json", text))), text);
    VERIFY_ERROR(ErrorKind::Damaged, "'a' occurs twice", parseJson(R"({"a": 1, "a": 2})", "file"));
    VERIFY_ERROR(ErrorKind::Damaged, "line 2", parseJson("{\n,}", "file"));
    VERIFY_ERROR(ErrorKind::LimitExceeded, "nested", parseJson(std::string(100'000, '['), "file"));
}

void IoTest::textIsDecodedAndMadeSafe()
{
    QCOMPARE(decodeText(std::string("\xFF\xFE"
                                    "a\0\xE9\0\x3D\xD8\x00\xDE",
                                    10)),
             "aé😀");
    QCOMPARE(decodeText("\xEF\xBB\xBF{}"), "{}");
    QCOMPARE(printable("模\x1b[2J\n\xC2\x9B\xFF"), R"(模\x1b[2J\x0a\x9b\xff)");
    QVERIFY(!isUtf8("\xED\xA0\x80"));
    QVERIFY(naturalLess("layer2.b", "layer10.a"));
    QVERIFY(!naturalLess("layer10", "layer10"));
    QCOMPARE(shortCount(999'960), "1.0 M");
}

TEST_SUITE(IoTest)
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"
#include "io_test.moc"
