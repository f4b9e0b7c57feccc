#include "core/export/export.h"
#include "core/formats/open.h"
#include "core/tensor/stored.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;
namespace fs = std::filesystem;

class ExportTest : public QObject {
    Q_OBJECT

private slots:
    void gapsAreRefusedFilledOrLeftOut();
    void aFilledKeyThatIsTiedGetsTheLoadedValues();
    void whatWouldBeTheWrongModelIsRefused();
    void float8ScalesAreNotForgotten();
    void anUnreadableTensorStopsItAndAnUnsavedOneIsLeftOut();
    void extraStateThatTheModelExpectsIsCarried();
    void anExistingOutputNeedsLeave();
    void anInputIsNeverReplaced();
    void aFolderIsReplacedOnlyIfAnExportWroteIt();
    void aCancelOrAFailureLeavesTheOldOutput();
    void sizes();
};

namespace {

/// "a=0 b=101": the first element of each tensor that would be written.
QString selected(const Plan& plan, const ExportOptions& options)
{
    QStringList parts;
    for (const OutputTensor& output : selectTensors(plan, options).tensors) {
        parts << QString("%1=%2").arg(output.key.c_str()).arg(floatsOf(*output.tensor).at(0));
    }
    return parts.join(' ');
}

CheckpointPtr withExtra(const CheckpointPtr& checkpoint, const std::string& key, const Tensor& tensor)
{
    auto contents = std::make_shared<Contents>(checkpoint->contents());
    contents->tree.children.push_back(tensorNode(key, tensor));
    return std::make_shared<Checkpoint>(contents, "");
}

void write(const Plan& plan, const ExportOptions& options)
{
    runExport(prepareExport(plan, options));
}

} // namespace

void ExportTest::gapsAreRefusedFilledOrLeftOut()
{
    const Plan plan = planOf("b a:3 kept extra", "a b new kept", R"({"rule": "keep", "keys": "kept"})");
    VERIFY_ERROR(ErrorKind::Refused, "1 missing (new); 1 wrong shape (a); 1 excluded (kept)", selectTensors(plan, {}));
    QCOMPARE(selected(plan, {.allowPartial = true}), "b=0");
    QCOMPARE(selected(plan, {.fill = {plan.model}}), "a=100 b=0 new=102 kept=103");
    QCOMPARE(selected(plan, {.fill = {checkpointOf("a:9 new b", 200), plan.model}}), "a=100 b=0 new=201 kept=103");
    QCOMPARE(selectTensors(plan, {.allowPartial = true}).leftBehind, (std::vector<std::string>{"a", "kept", "extra"}));
}

/// The model's random head would otherwise overwrite the loaded embedding, which is the same tensor.
void ExportTest::aFilledKeyThatIsTiedGetsTheLoadedValues()
{
    const Plan plan = planOf("embed", "embed head=embed");
    QCOMPARE(selected(plan, {.fill = {plan.model}}), "embed=0 head=0");
    const std::string warning = selectTensors(planOf("embed head", "embed head=embed"), {}).warnings.at(0);
    QVERIFY2(warning.starts_with("The model ties these") && warning.ends_with(": head"), warning.c_str());
}

void ExportTest::whatWouldBeTheWrongModelIsRefused()
{
    const Plan unrelated = planOf("a", "b");
    VERIFY_ERROR(ErrorKind::Refused, "nothing would come", selectTensors(unrelated, {.fill = {unrelated.model}}));
    VERIFY_ERROR(
        ErrorKind::Refused, "conflict",
        selectTensors(planOf("a b", "", R"({"rule": "map", "from": "a", "to": "b"})"), {.allowPartial = true}));

    const char* lora = "q.weight q.lora_A.default.weight q.lora_B.default.weight";
    VERIFY_ERROR(ErrorKind::Refused, "2 LoRA tensors", selectTensors(planOf(lora, "q.weight"), {.allowPartial = true}));
    QCOMPARE(selected(planOf(lora, "q.weight", R"({"rule": "drop", "keys": "lora_*"})"), {}), "q.weight=0");
    VERIFY_ERROR(ErrorKind::Refused, "LoRA tensor",
                 selectTensors(planOf("a", "a q.weight"), {.fill = {checkpointOf(lora)}}));
    const Plan adapter = planOf("q.lora_A.default.weight q.lora_B.default.weight", lora);
    QCOMPARE(selected(adapter, {.fill = {adapter.model}}),
             "q.weight=100 q.lora_A.default.weight=0 q.lora_B.default.weight=1");
    QCOMPARE(selectTensors(planOf(lora, ""), {}).tensors.size(), size_t{3});
}

void ExportTest::float8ScalesAreNotForgotten()
{
    const Tensor codes = storedTensor(memorySource("file", "88"), {DType::F8E4M3, {2}});
    const CheckpointPtr checkpoint = withExtra(checkpointOf("q.weight_scale_inv:1 norm.scale"), "q.weight", codes);
    VERIFY_ERROR(ErrorKind::Refused, "1 float8 scale would be left behind (q.weight_scale_inv)",
                 selectTensors(makePlan(checkpoint, checkpointOf("q.weight"), {}), {}));
    VERIFY_ERROR(ErrorKind::Refused, "without 'q.weight_scale_inv'",
                 selectTensors(planOf("a", "a q.weight"), {.fill = {checkpoint}}));
    QVERIFY(selectTensors(makePlan(checkpointOf("q.weight"), checkpoint, {}), {.fill = {checkpoint}})
                .warnings.at(0)
                .ends_with("come from the checkpoint: q.weight_scale_inv"));
    const Plan whole = makePlan(checkpoint, nullptr, {});
    QVERIFY(selectTensors(whole, {}).warnings.at(0).starts_with("These float8 weights have scale tensors"));
    QVERIFY(selectTensors(whole, {.dtype = DTypeChoice::Keep}).warnings.empty());
    VERIFY_ERROR(ErrorKind::Refused, "plain cast",
                 selectTensors(makePlan(checkpointOf("q.weight"), checkpoint, {}),
                               {.dtype = DTypeChoice::Model, .allowPartial = true}));
}

void ExportTest::anUnreadableTensorStopsItAndAnUnsavedOneIsLeftOut()
{
    const auto planWith = [](Presence presence) {
        return makePlan(withExtra(checkpointOf("a"), "b", absentTensor(DType::F32, {2}, presence, "why")), nullptr, {});
    };
    VERIFY_ERROR(ErrorKind::Refused, "'b': why", selectTensors(planWith(Presence::Unreadable), {.allowPartial = true}));
    QCOMPARE(selected(planWith(Presence::NotSaved), {}), "a=0");
    QVERIFY(selectTensors(planWith(Presence::NotSaved), {}).warnings.at(0).ends_with("never saved: b"));
}

void ExportTest::extraStateThatTheModelExpectsIsCarried()
{
    const Plan plan = planOf("old.w old._extra_state x._extra_state b", "new.w new._extra_state b",
                             R"({"rule": "map", "from": "old", "to": "new"})");
    QCOMPARE(selected(plan, {}), "new.w=0 new._extra_state=1 b=3");
}

void ExportTest::anExistingOutputNeedsLeave()
{
    const Scratch scratch;
    const Plan plan = planOf("a", "");
    const auto output = scratch.write("out.pt", "old");
    VERIFY_ERROR(ErrorKind::Refused, "allow it to be replaced", write(plan, {output}));
    QVERIFY(runExport(prepareExport(plan, {.output = output, .ifExists = IfExists::Skip})).skipped);
    QCOMPARE(readFile(output), "old");
    write(plan, {.output = output, .ifExists = IfExists::Replace});
    QCOMPARE(floatsOf(*weightOf(*openCheckpoint(output), "a")), (std::vector<float>{0, 0}));
    VERIFY_ERROR(ErrorKind::BadArgument, "choose a format", write(plan, {scratch / "model.pt.ep1"}));
}

void ExportTest::anInputIsNeverReplaced()
{
    const Scratch scratch;
    write(planOf("a", ""), {scratch / "in"});
    const auto input = scratch / "in/model.safetensors";
    fs::create_symlink(input, scratch / "link.pt");
    fs::create_hard_link(input, scratch / "hard.pt");
    const Plan plan = makePlan(openCheckpoint(input), nullptr, {});
    for (const fs::path& output : {input, scratch / "link.pt", scratch / "hard.pt", scratch / "in/"}) {
        VERIFY_ERROR(ErrorKind::Refused, "never written to",
                     write(plan, {.output = output, .ifExists = IfExists::Replace}));
    }
}

void ExportTest::aFolderIsReplacedOnlyIfAnExportWroteIt()
{
    const Scratch scratch;
    const Plan plan = planOf("a b c", "");
    write(plan, {.output = scratch / "out", .maxShardBytes = 16});
    QCOMPARE(scratch.list("out"),
             ".ckptscope-export.json model-00001-of-00002.safetensors model-00002-of-00002.safetensors "
             "model.safetensors.index.json");
    const ExportOptions again{.output = scratch / "out", .ifExists = IfExists::Replace};
    scratch.write("out/notes.txt", "mine");
    VERIFY_ERROR(ErrorKind::Refused, "notes.txt", write(plan, again));
    fs::remove(scratch / "out/notes.txt");
    write(plan, again);
    QCOMPARE(scratch.list("out"), ".ckptscope-export.json model.safetensors model.safetensors.index.json");
    QCOMPARE(scratch.list(), "out");
}

void ExportTest::aCancelOrAFailureLeavesTheOldOutput()
{
    const Scratch scratch;
    write(planOf("a:8000000", ""), {.output = scratch / "in.pt", .sync = false});
    const auto output = scratch.write("out.pt", "old");
    const ExportJob job = prepareExport(makePlan(openCheckpoint(scratch / "in.pt"), nullptr, {}),
                                        {.output = output, .ifExists = IfExists::Replace});
    std::stop_source stop;
    QVERIFY_THROWS_EXCEPTION(Cancelled,
                             runExport(job, [&stop](int64_t, int64_t) { stop.request_stop(); }, stop.get_token()));
    VERIFY_ERROR(ErrorKind::Io, "in.pt: while reading 'a'",
                 runExport(job, [&](int64_t, int64_t) { resize_file(scratch / "in.pt", 9); }));
    QCOMPARE(readFile(output), "old");
    QCOMPARE(scratch.list(), "in.pt out.pt");
}

void ExportTest::sizes()
{
    QCOMPARE(parseByteSize("1.5GB"), 1'500'000'000);
    QCOMPARE(parseByteSize("2 kib"), 2048);
    VERIFY_ERROR(ErrorKind::BadArgument, "not a size", parseByteSize("0"));
}

TEST_SUITE(ExportTest)
#include "export_test.moc"
