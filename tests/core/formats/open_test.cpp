#include "core/formats/open.h"
#include "core/formats/spec/spec.h"
#include "core/io/little_endian.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;
namespace fs = std::filesystem;

class OpenTest : public QObject {
    Q_OBJECT

private slots:
    void theHubCacheOpensAtEveryLevel();
    void aBadShardIsNamed();
    void shardsWithoutTheirIndexAreNotTheModel();
    void anIndexCannotLeadOutsideItsFolder();
    void aSafetensorsHeaderMustDescribeItsData();
    void unusualJsonGivesTheSameHeader();
    void aTensorWithoutItsStorageStaysInTheTree();
    void aSpecKeepsOrderTypesAndTies();
    void aCutIsAlwaysNoticed_data();
    void aCutIsAlwaysNoticed();
};

namespace {

CheckpointPtr openBytes(std::string bytes)
{
    return openCheckpoint(Location{memoryFolder("folder", {{"model.bin", std::move(bytes)}}), "model.bin"});
}

std::string safetensors(const std::string& header, size_t dataBytes)
{
    std::string bytes;
    appendLittle<uint64_t>(bytes, header.size());
    return bytes + header + std::string(dataBytes, '\0');
}

/// The layout of the Hub's cache: links, by name, to blobs that have none.
void buildHubCache(const Scratch& scratch)
{
    scratch.write("repo/refs/main", "abc123");
    create_directories(scratch / "repo/snapshots/abc123");
    create_directories(scratch / "repo/snapshots/older");
    int number = 0;
    for (const auto& file : fs::directory_iterator(corpus("sharded-llama-by-folder/tiny-llama"))) {
        const std::string blob = "blobs/" + std::to_string(++number);
        scratch.write("repo/" + blob, readFile(file));
        fs::create_symlink("../../" + blob, scratch / "repo/snapshots/abc123" / file.path().filename());
    }
}

} // namespace

void OpenTest::theHubCacheOpensAtEveryLevel()
{
    const Scratch scratch;
    buildHubCache(scratch);
    const fs::path shard = scratch / "repo/snapshots/abc123/model-00002-of-00004.safetensors";
    for (const fs::path& path : {scratch / "repo", shard.parent_path(), shard}) {
        QCOMPARE(openCheckpoint(path)->weights().size(), size_t{30});
    }
    fs::remove(fs::canonical(shard));
    VERIFY_ERROR(ErrorKind::NotFound, "absent: model-00002-of-00004", openCheckpoint(scratch / "repo"));
    VERIFY_ERROR(ErrorKind::NotFound, "link to a file that is absent", openCheckpoint(shard));
}

void OpenTest::aBadShardIsNamed()
{
    const Scratch scratch;
    fs::copy(corpus("sharded-llama-by-folder/tiny-llama"), scratch.path());
    const std::string name = "model-00003-of-00004.safetensors";
    const std::string whole = readFile(scratch / name);

    scratch.write(name, whole.substr(0, whole.size() - 1));
    VERIFY_ERROR(ErrorKind::Truncated, name.c_str(), openCheckpoint(scratch.path()));
    scratch.write(name, "version https://git-lfs.github.com/spec/v1\n");
    VERIFY_ERROR(ErrorKind::NotACheckpoint, (name + ": it is a Git LFS").c_str(), openCheckpoint(scratch.path()));
    scratch.write(name, readFile(scratch / "model-00001-of-00004.safetensors"));
    VERIFY_ERROR(ErrorKind::Damaged, (name + ": it lacks").c_str(), openCheckpoint(scratch.path()));
}

void OpenTest::shardsWithoutTheirIndexAreNotTheModel()
{
    const Scratch scratch;
    fs::copy(corpus("sharded-llama-by-folder/tiny-llama"), scratch.path());
    fs::remove(scratch / "model.safetensors.index.json");
    VERIFY_ERROR(ErrorKind::NotFound, "index is absent", openCheckpoint(scratch.path()));
    const auto warnings = openCheckpoint(scratch / "model-00001-of-00004.safetensors")->warnings();
    QVERIFY(warnings.at(0).ends_with("not the whole model"));
}

void OpenTest::anIndexCannotLeadOutsideItsFolder()
{
    const Scratch scratch;
    const auto index = scratch.write("a/model.safetensors.index.json", R"({"weight_map": {"w": "../secret"}})");
    VERIFY_ERROR(ErrorKind::Damaged, "outside its folder", openCheckpoint(index));
}

void OpenTest::aSafetensorsHeaderMustDescribeItsData()
{
    const auto entry = [](const char* key, const char* shape, const char* range) {
        return std::string("\"") + key + R"(": {"dtype": "F32", "shape": )" + shape + R"(, "data_offsets": )" + range +
               "}";
    };
    const std::string first = entry("a", "[2]", "[0, 8]");
    VERIFY_ERROR(ErrorKind::Damaged, "overlap",
                 openBytes(safetensors("{" + first + "," + entry("b", "[2]", "[4, 12]") + "}", 12)));
    VERIFY_ERROR(ErrorKind::Damaged, "follow its last", openBytes(safetensors("{" + first + "}", 9)));
    VERIFY_ERROR(ErrorKind::Damaged, "do not fit", openBytes(safetensors("{" + entry("a", "[3]", "[0, 8]") + "}", 8)));
    VERIFY_ERROR(ErrorKind::Damaged, "malformed", openBytes(safetensors("{" + entry("a", "[-2]", "[0, 8]") + "}", 8)));

    const auto unknown =
        openBytes(safetensors(R"({"a": {"dtype": "F6_E2M3", "shape": [4], "data_offsets": [0, 3]}})", 3));
    QVERIFY(weightOf(*unknown, "a")->presence() == Presence::Unreadable);
}

void OpenTest::unusualJsonGivesTheSameHeader()
{
    // All but the first are left by the quick reader to the full parser.
    for (const char* header :
         {R"({"a":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}})",
          R"({"\u0061":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}})",
          R"({"a":{"data_offsets":[-0,8],"shape":[1,2],"dtype":"F\u00332"}})",
          R"({"a":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8],"more":1},"__metadata__":null})"}) {
        const Tensor tensor = weightOf(*openBytes(safetensors(header, 8)), "a");
        QVERIFY(tensor->dtype() == DType::F32 && tensor->presence() == Presence::Stored);
        QCOMPARE(tensor->shape(), (Shape{1, 2}));
    }
}

void OpenTest::aTensorWithoutItsStorageStaysInTheTree()
{
    const auto path = corpus("torch-zip-state-dict/model.pth");
    const QByteArray bytes = QByteArray::fromStdString(readFile(path)).replace("/data/1", "/gone/1");
    const CheckpointPtr checkpoint = openBytes(bytes.toStdString());
    const Tensor lost = checkpoint->weights().at(1).tensor;
    QVERIFY(lost->presence() == Presence::Unreadable);
    QVERIFY(lost->reason().ends_with("data/1' is absent"));
    QCOMPARE(lost->shape(), openCheckpoint(path)->weights().at(1).tensor->shape());
    QVERIFY(checkpoint->weights().at(0).tensor->presence() == Presence::Stored);
}

void OpenTest::aSpecKeepsOrderTypesAndTies()
{
    const std::string text = specText(*checkpointOf("z:2x3 a: z._extra_state head=z"));
    const CheckpointPtr spec = openBytes(text);
    QCOMPARE(specText(*spec), text);
    QCOMPARE(spec->ties(), (std::vector<std::vector<std::string>>{{"z", "head"}}));
    QCOMPARE(spec->weights().at(1).key, "a");
    QVERIFY(!spec->hasValues());
    VERIFY_ERROR(ErrorKind::Damaged, "unknown dtype", openBytes(R"({"a": {"dtype": "float", "shape": [1]}})"));
}

void OpenTest::aCutIsAlwaysNoticed_data()
{
    QTest::addColumn<QString>("path");
    for (const char* path : {"torch-views/views.pt", "torch-legacy-cuda-tied/model.pt", "torch-whole-module/model.pt",
                             "torch-torchscript/scorer.pt", "torch-sparse-quantized/compressed.pt",
                             "torch-rezipped-deflate/best.pth", "safetensors-dtypes/model.safetensors"}) {
        QTest::newRow(path) << path;
    }
}

void OpenTest::aCutIsAlwaysNoticed()
{
    QFETCH(QString, path);
    const std::string whole = readFile(corpus(path.toStdString()));
    for (size_t length = 9; length < whole.size(); length += 1 + length / 20) {
        VERIFY_ERROR(ErrorKind::Truncated, "model.bin", openBytes(whole.substr(0, length)));
    }
}

TEST_SUITE(OpenTest)
#include "open_test.moc"
