#include "core/formats/open.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;

/// A plan depends on what was opened, and not on what the disk holds by the time that it is made.
class PurityTest : public QObject {
    Q_OBJECT

private slots:
    void theConfigIsThatOfTheOpening();
    void anAdapterIsReadBeforeThePlan();
};

void PurityTest::theConfigIsThatOfTheOpening()
{
    const Scratch scratch;
    const std::string header = R"({"q": {"dtype": "U8", "shape": [8], "data_offsets": [0, 8]}})";
    scratch.write("model.safetensors", static_cast<char>(header.size()) + std::string(7, 0) + header + "01234567");
    scratch.write("config.json", R"({"num_attention_heads": 2, "hidden_size": 8})");
    const CheckpointPtr checkpoint = openCheckpoint(scratch.path());
    scratch.write("config.json", R"({"num_attention_heads": 1, "hidden_size": 8})");

    const Rules rules = rulesOf(R"({"rule": "rope-permute", "keys": "q", "to": "halves"})");
    QCOMPARE(bytesOf(*makePlan(checkpoint, nullptr, rules).targets[0].tensor), "02134657");
    QCOMPARE(bytesOf(*makePlan(openCheckpoint(scratch.path()), nullptr, rules).targets[0].tensor), "02461357");
}

void PurityTest::anAdapterIsReadBeforeThePlan()
{
    const std::filesystem::path stored = std::filesystem::path(FIXTURES_DIR) / "../release/stored";
    const Scratch scratch;
    const CheckpointPtr base = openCheckpoint(stored / "base.safetensors");
    const Rules rules{{MergeLoraRule{AdapterPath(scratch / "adapter")}}};
    const auto isBlocked = [&] { return makePlan(base, nullptr, rules).outcomes[0].blocksExport; };

    openAdapters(rules);
    std::filesystem::copy(stored / "adapter", scratch / "adapter");
    QVERIFY(isBlocked());
    openAdapters(rules);
    std::filesystem::remove_all(scratch / "adapter");
    QVERIFY(!isBlocked());
}

TEST_SUITE(PurityTest)
#include "purity_test.moc"
