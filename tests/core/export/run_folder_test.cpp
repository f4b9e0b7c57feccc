#include "core/export/export.h"
#include "core/formats/open.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;
namespace fs = std::filesystem;

class RunFolderTest : public QObject {
    Q_OBJECT

private slots:
    void anExportNeverWins_data();
    void anExportNeverWins();
    void anExportIsAStepOnlyByItsName();
    void aFolderOfExportsOpensTheNewest();
    void theTrainersFinalSaveStillWins();
};

namespace {

constexpr auto trainerStep = "sharded-trainer-folder-no-index/checkpoint-3";
constexpr auto lightningStep = "lightning-files-folder-latest/checkpoints/epoch=1-step=100.ckpt";

/// A copy of one that version 0.1 wrote, or for an empty name a fresh one.
void putExport(const fs::path& output, const std::string& unmarked = {})
{
    create_directories(output.parent_path());
    if (unmarked.empty()) {
        runExport(prepareExport(planOf("norm.bias norm.weight", ""), {.output = output, .sync = false}));
    } else {
        fs::copy(fs::path(FIXTURES_DIR) / "unmarked" / unmarked, output, fs::copy_options::recursive);
    }
}

std::string fileRead(const fs::path& path, const OpenOptions& options = {})
{
    return openCheckpoint(path, options)->contents().files.front()->name();
}

} // namespace

void RunFolderTest::anExportNeverWins_data()
{
    for (const char* column : {"source", "saved", "output", "unmarked"}) {
        QTest::addColumn<QString>(column);
    }
    const auto rows = [](const std::string& source, const char* saved, std::initializer_list<const char*> outputs,
                         std::initializer_list<const char*> unmarkedOnes) {
        for (const char* output : outputs) {
            for (const char* unmarked : unmarkedOnes) {
                QTest::addRow("%s %s %s", saved, output, unmarked) << source.c_str() << saved << output << unmarked;
            }
        }
    };
    const char* sorted = "name-order.safetensors";
    const char* unsorted = "model-order.safetensors";
    rows(trainerStep, "checkpoint-200", {"checkpoint-200-hf", "hf-checkpoint-200", "checkpoint-999", "20250101"},
         {"", "folder"});
    rows(trainerStep, "checkpoint-200",
         {"model.safetensors", "step200.safetensors", "checkpoint-200.safetensors",
          "checkpoint-200-hf/model.safetensors"},
         {"", sorted, unsorted});
    rows(trainerStep, "checkpoint-200", {"step900.safetensors"}, {"", unsorted});
    rows(trainerStep, "checkpoint-200", {"pytorch_model.bin", "checkpoint-200.pt"}, {"", "torch.pt"});
    rows(lightningStep, "step=100.ckpt", {"step=100_fp32.ckpt", "step=100-v1.ckpt", "step=101.pt"}, {"", "torch.pt"});
    rows(lightningStep, "last.ckpt", {"step=100.safetensors", "model.safetensors"}, {"", sorted, unsorted});
    rows(lightningStep, "best.pt", {"model.safetensors", "step100.safetensors"}, {"", unsorted});
    rows(lightningStep, "checkpoints/last.ckpt", {"model.safetensors", "weights.safetensors"}, {"", unsorted});
    rows(lightningStep, "checkpoints/last.ckpt", {"hf", "step100-hf"}, {"", "folder"});
    rows(lightningStep, "checkpoint-200/pytorch_model.bin", {"checkpoint-200/model.safetensors"}, {"", unsorted});
    rows("megatron-dist-non-persistent/checkpoints", "", {"hf_iter_0000002", "iter_0000009_hf"}, {"", "folder"});
    rows("dcp-release-moe-ep4/checkpoints", "", {"model.safetensors"}, {"", sorted});
    rows("fault-folder-unmerged-lora/run", "", {"global_step_20/model.safetensors", "global_step_20/hf", "a_step_20"},
         {""});
}

void RunFolderTest::anExportNeverWins()
{
    QFETCH(QString, source);
    QFETCH(QString, saved);
    QFETCH(QString, output);
    QFETCH(QString, unmarked);
    const Scratch scratch;
    scratch.copy(source.toStdString(), "run/" + saved.toStdString());
    const std::string before = fileRead(scratch / "run");
    const fs::path exported = scratch / ("run/" + output.toStdString());
    putExport(exported, unmarked.toStdString());

    QCOMPARE(fileRead(scratch / "run"), before);
    QVERIFY(fileRead(exported).starts_with(exported.string()));
}

void RunFolderTest::anExportIsAStepOnlyByItsName()
{
    const Scratch scratch;
    scratch.copy(trainerStep, "checkpoint-200");
    putExport(scratch / "checkpoint-200-hf");
    putExport(scratch / "checkpoint-100-hf");
    const auto chosen = [](const fs::path& path, const char* step) {
        return openCheckpoint(path, {.step = step})->contents().steps.chosen;
    };
    QCOMPARE(chosen(scratch.path(), "200"), "checkpoint-200");
    QCOMPARE(chosen(scratch / "checkpoint-100-hf", "200"), "checkpoint-200");
    QCOMPARE(chosen(scratch.path(), "checkpoint-200-hf"), "checkpoint-200-hf");
    VERIFY_ERROR(ErrorKind::BadArgument, "checkpoint-100-hf", chosen(scratch.path(), "100"));
    QVERIFY(
        openCheckpoint(scratch.path())->contents().steps.reason.ends_with("checkpoint-200-hf is taken for an export"));
}

void RunFolderTest::aFolderOfExportsOpensTheNewest()
{
    const Scratch scratch;
    putExport(scratch / "step9.safetensors");
    putExport(scratch / "step10");
    QCOMPARE(openCheckpoint(scratch.path())->contents().steps.chosen, "step10");
    QCOMPARE(openCheckpoint(scratch.path(), {.step = "9"})->contents().steps.chosen, "step9.safetensors");
}

void RunFolderTest::theTrainersFinalSaveStillWins()
{
    const Scratch scratch;
    scratch.copy(trainerStep, "run");
    scratch.copy(trainerStep, "run/checkpoint-3");
    QCOMPARE(openCheckpoint(scratch / "run")->contents().steps.chosen, "model.safetensors");

    rename(scratch / "run/model.safetensors", scratch / "run/pytorch_model.bin");
    putExport(scratch / "run/model.safetensors");
    QCOMPARE(openCheckpoint(scratch / "run")->contents().steps.chosen, "pytorch_model.bin");

    for (const char* name : {"bare/step1.safetensors", "bare/step2.safetensors", "bare/model.safetensors"}) {
        scratch.copy(std::string(trainerStep) + "/model.safetensors", name);
    }
    QCOMPARE(openCheckpoint(scratch / "bare")->contents().steps.chosen, "model.safetensors");
}

TEST_SUITE(RunFolderTest)
#include "run_folder_test.moc"
