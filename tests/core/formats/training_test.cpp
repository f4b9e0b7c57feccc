// What the corpus cases do not show of training checkpoints: steps, provenance, and what happens when files are lost.

#include "core/export/verify.h"
#include "core/formats/open.h"
#include "core/formats/ranks/unnamed_masters.h"
#include "core/formats/runs/resolve.h"
#include "core/tensor/masters.h"
#include "core/tensor/stored.h"
#include "tests/support/support.h"

#include <random>

using namespace ckptscope;
using namespace ckptscope::test;
namespace fs = std::filesystem;

class TrainingTest : public QObject {
    Q_OBJECT

private slots:
    void steps_data();
    void steps();
    void aTrainerFolderOffersItsCheckpoints();
    void lastCkptCountsByItsOwnStep();
    void aFolderOfRunsOffersThem();
    void eachWeightKnowsItsOrigin();
    void aLostFileIsNamed_data();
    void aLostFileIsNamed();
    void theCopiesServeWhenAMasterIsLost();
    void swappedRanksAreCaught();
    void aStage3RankFromAnotherStepIsCaught();
    void aMegatronRankFromAnotherIterationIsCaught();
    void aLostLayerIsNoticedWithoutMasters();
    void tensorParallelDeepSpeedIsNotPassedOffAsWhole();
    void unnamedMastersAreNeverGuessed();
    void damagedMetadataIsAnErrorAndNoCrash();
};

namespace {

void checkExport(const CheckpointPtr& checkpoint)
{
    const Scratch scratch;
    verifySources(prepareExport(makePlan(checkpoint, nullptr, {}), {scratch / "out.pt"}));
}

/// bf16 weights that are all 1, except that a key ending in 2 is 2.
StateDict bf16Weights(std::initializer_list<std::string> keys)
{
    StateDict state;
    for (const std::string& key : keys) {
        state.set(key, storedTensor(memorySource("file", key.ends_with('2') ? std::string("\0\x40", 2) : "\x80\x3F"),
                                    {DType::BF16, {1}}));
    }
    return state;
}

} // namespace

void TrainingTest::steps_data()
{
    for (const char* column : {"path", "step", "chosen", "reason"}) {
        QTest::addColumn<QString>(column);
    }
    const auto row = [](const std::string& path, const char* step, const char* chosen, const char* reason) {
        QTest::addRow("%s %s", path.c_str(), step) << path.c_str() << step << chosen << reason;
    };
    const std::string zero = "deepspeed-zero2-bf16-latest/output";
    row(zero, "", "global_step4 of 3", "the file 'latest' names it");
    row(zero, "5", "global_step5 of 3", "it was asked for");
    row(zero + "/global_step2/bf16_zero_pp_rank_3_mp_rank_00_optim_states.pt", "", "global_step2 of 3",
        "it was opened directly");
    row(zero + "/global_step2", "global_step5", "global_step5 of 3", "it was asked for");
    row("deepspeed-zero1-fp16-funasr-tags/exp", "1", "ds-model.pt.ep1 of 2", "it was asked for");
    row("deepspeed-refuse-stale-latest/output", "1", "global_step1 of 1", "it was asked for");
    row("lightning-deepspeed-folder-latest/checkpoints", "8", "epoch=1-step=8-v2.ckpt of 5", "it was asked for");
    row("lightning-deepspeed-folder-latest/checkpoints/epoch=1-step=8.ckpt", "", "epoch=1-step=8.ckpt of 5",
        "it was opened directly");
    row("lightning-files-folder-latest/checkpoints", "", "epoch=1-step=100.ckpt of 3", "it has the highest step");
    row("megatron-dist-non-persistent/checkpoints", "2", "iter_0000002 of 2", "it was asked for");
    row("megatron-legacy-bf16-masters-step/checkpoints/iter_0000002/mp_rank_01/model_optim_rng.pt", "",
        "iter_0000002 of 2", "it was opened directly");
    row("dcp-release-moe-ep4/checkpoints", "release", "release of 1", "it was asked for");
}

void TrainingTest::steps()
{
    QFETCH(QString, path);
    QFETCH(QString, step);
    const CheckpointPtr checkpoint = openCheckpoint(
        corpus(path.toStdString()), {.step = step.isEmpty() ? std::nullopt : std::optional(step.toStdString())});
    const StepSelection& steps = checkpoint->contents().steps;
    QTEST(QString("%1 of %2").arg(steps.chosen.c_str()).arg(steps.all.size()), "chosen");
    QTEST(QString::fromStdString(steps.reason), "reason");
    QVERIFY(checkpoint->contents().files.front()->name().find(steps.chosen) != std::string::npos);
}

void TrainingTest::aTrainerFolderOffersItsCheckpoints()
{
    const Scratch scratch;
    for (const char* name : {"run/checkpoint-9", "run/checkpoint-10"}) {
        scratch.copy("sharded-trainer-folder-no-index/checkpoint-3", name);
    }
    QCOMPARE(openCheckpoint(scratch / "run")->contents().steps.chosen, "checkpoint-10");
    VERIFY_ERROR(ErrorKind::BadArgument, "checkpoint-10, checkpoint-9", openCheckpoint(scratch / "run", {.step = "3"}));

    create_directory(scratch / "run/checkpoint-11");
    VERIFY_ERROR(ErrorKind::NotACheckpoint, "another step: checkpoint-10, checkpoint-9",
                 openCheckpoint(scratch / "run"));

    scratch.copy("safetensors-dtypes/model.safetensors", "run/model.safetensors");
    QCOMPARE(openCheckpoint(scratch / "run")->contents().steps.chosen, "model.safetensors");
    scratch.write("run/checkpoint-9/latest", "global_step9\r\n");
    QCOMPARE(openCheckpoint(scratch / "run", {.step = "9"})->contents().format, "safetensors");
    scratch.copy("deepspeed-zero2-bf16-latest/output/global_step2", "run/checkpoint-9/global_step9");
    const CheckpointPtr withMasters = openCheckpoint(scratch / "run", {.step = "9"});
    QCOMPARE(withMasters->contents().format, "DeepSpeed ZeRO-2, 4 ranks");
    QVERIFY(withMasters->contents().folder->hasFile("config.json"));
    VERIFY_ERROR(ErrorKind::BadArgument, "single checkpoint",
                 openCheckpoint(corpus("dcp-zstd/checkpoint"), {.step = "1"}));
}

void TrainingTest::lastCkptCountsByItsOwnStep()
{
    const Scratch scratch;
    const std::string run = "lightning-files-folder-latest/checkpoints/";
    scratch.copy(run + "epoch=8-step=99.ckpt", "epoch=8-step=99.ckpt");
    scratch.copy(run + "epoch=1-step=100.ckpt", "last.ckpt");
    QCOMPARE(openCheckpoint(scratch.path())->contents().steps.chosen, "last.ckpt");
    scratch.copy(run + "epoch=1-step=100.ckpt", "epoch=1-step=100.ckpt");
    QCOMPARE(openCheckpoint(scratch.path())->contents().steps.chosen, "epoch=1-step=100.ckpt");
}

void TrainingTest::aFolderOfRunsOffersThem()
{
    const Scratch scratch;
    scratch.copy("lightning-files-folder-latest/checkpoints", "logs/version_0/checkpoints");
    QCOMPARE(openCheckpoint(scratch.path())->contents().steps.all.size(), size_t{3});
    scratch.copy("dcp-release-moe-ep4/checkpoints", "other");
    QVERIFY_THROWS_EXCEPTION(SeveralRuns, openCheckpoint(scratch.path()));
    VERIFY_ERROR(ErrorKind::BadArgument, "version_0/checkpoints", openCheckpoint(scratch.path()));
}

void TrainingTest::eachWeightKnowsItsOrigin()
{
    const CheckpointPtr checkpoint = openCheckpoint(corpus("deepspeed-zero3-fp16-lora-step/output"));
    const auto describe = [&checkpoint](const char* key) {
        const Tensor tensor = weightOf(*checkpoint, key);
        const auto files = provenanceOf(*tensor).files;
        return std::string(originName(originOf(*tensor))) + " " + std::to_string(files.size()) + " " +
               fs::path(*files.rbegin()).filename().string();
    };
    QCOMPARE(describe("layers.0.up.lora_A.weight"), "master 4 zero_pp_rank_3_mp_rank_00_optim_states.pt");
    QCOMPARE(describe("embed.weight"), "widened 4 zero_pp_rank_3_mp_rank_00_model_states.pt");
    QCOMPARE(describe("allowed"), "stored 1 zero_pp_rank_0_mp_rank_00_model_states.pt");
}

void TrainingTest::aLostFileIsNamed_data()
{
    QTest::addColumn<QString>("run");
    QTest::addColumn<QString>("lost");
    const auto row = [](const char* run, const char* lost) { QTest::addRow("%s/%s", run, lost) << run << lost; };
    row("deepspeed-zero2-bf16-latest/output/global_step4", "bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt");
    row("deepspeed-zero3-fp16-lora-step/output/global_step2", "zero_pp_rank_3_mp_rank_00_model_states.pt");
    row("deepspeed-moe-zero2/output/global_step3", "layer_1_expert_3_mp_rank_00_model_states.pt");
    row("deepspeed-moe-zero2/output/global_step3", "bf16_zero_pp_rank_3_mp_rank_00_optim_states.pt");
    row("deepspeed-pipeline-zero1/output/global_step3", "layer_05-model_states.pt");
    row("deepspeed-pipeline-zero1/output/global_step3", "mp_rank_01_model_states.pt");
    row("deepspeed-universal-zero2/output/global_step3_universal", "zero/embed.weight/fp32.pt");
    row("megatron-legacy-virtual-pipeline/checkpoints/iter_0000003", "mp_rank_00_001/model_optim_rng.pt");
    row("megatron-legacy-moe-tp2-ep2-release/checkpoints/release", "mp_rank_01_001/model_optim_rng.pt");
    row("megatron-dist-tp2-pp2-swiglu/checkpoints/iter_0000003", "__2_0.distcp");
}

void TrainingTest::aLostFileIsNamed()
{
    QFETCH(QString, run);
    QFETCH(QString, lost);
    for (const bool isCut : {true, false}) {
        const Scratch scratch;
        const fs::path folder = scratch.copy(run.toStdString(), "run");
        if (isCut) {
            resize_file(folder / lost.toStdString(), 100);
        } else {
            fs::remove(folder / lost.toStdString());
        }
        const CheckpointPtr checkpoint = openCheckpoint(folder);
        QVERIFY(checkpoint->weights().size() > 5);
        const auto error = errorOf([&] { checkExport(checkpoint); });
        QVERIFY2(error && QString(error->what()).contains(lost), error ? error->what() : "it would be exported");
    }
}

void TrainingTest::theCopiesServeWhenAMasterIsLost()
{
    const CheckpointPtr copies = openCheckpoint(corpus("deepspeed-refuse-missing-rank/output"), {.useMasters = false});
    checkExport(copies);
    QVERIFY(weightOf(*copies, "embed.weight")->dtype() == DType::BF16);
}

void TrainingTest::swappedRanksAreCaught()
{
    const Scratch scratch;
    const fs::path tag = scratch.copy("deepspeed-zero2-bf16-latest/output/global_step4", "tag");
    const auto rank = [&tag](int number) {
        return tag / ("bf16_zero_pp_rank_" + std::to_string(number) + "_mp_rank_00_optim_states.pt");
    };
    fs::rename(rank(1), tag / "aside");
    fs::rename(rank(2), rank(1));
    fs::rename(tag / "aside", rank(2));
    VERIFY_ERROR(ErrorKind::MasterMismatch, "different saves", checkExport(openCheckpoint(tag)));
}

void TrainingTest::aStage3RankFromAnotherStepIsCaught()
{
    const Scratch scratch;
    const std::string run = "deepspeed-zero3-fp16-lora-step/output/";
    const std::string rank = "zero_pp_rank_2_mp_rank_00_optim_states.pt";
    const fs::path tag = scratch.copy(run + "global_step4", "tag");
    scratch.write("tag/" + rank, readFile(corpus(run + "global_step2/" + rank)));
    VERIFY_ERROR(ErrorKind::Refused, (rank + " is from optimizer step 2").c_str(), checkExport(openCheckpoint(tag)));
}

void TrainingTest::aMegatronRankFromAnotherIterationIsCaught()
{
    const Scratch scratch;
    const std::string run = "megatron-legacy-bf16-masters-step/checkpoints/";
    scratch.copy(run + "iter_0000003/mp_rank_00", "mp_rank_00");
    scratch.copy(run + "iter_0000002/mp_rank_01", "mp_rank_01");
    VERIFY_ERROR(ErrorKind::Refused, "mp_rank_01 is from iteration 2", checkExport(openCheckpoint(scratch.path())));
}

void TrainingTest::aLostLayerIsNoticedWithoutMasters()
{
    const Scratch scratch;
    const fs::path tag = scratch.copy("deepspeed-pipeline-zero1/output/global_step3", "tag");
    fs::remove(tag / "layer_05-model_states.pt");
    VERIFY_ERROR(ErrorKind::Refused, "layer_05-model_states.pt is absent",
                 checkExport(openCheckpoint(tag, {.useMasters = false})));
}

void TrainingTest::tensorParallelDeepSpeedIsNotPassedOffAsWhole()
{
    const Scratch scratch;
    for (const char* name : {"mp_rank_00_model_states.pt", "mp_rank_01_model_states.pt"}) {
        scratch.copy("deepspeed-stage0-fp32-batchnorm/output/global_step3/mp_rank_00_model_states.pt", name);
    }
    VERIFY_ERROR(ErrorKind::Refused, "tensor-parallel",
                 checkExport(openCheckpoint(scratch / "mp_rank_00_model_states.pt")));
}

void TrainingTest::unnamedMastersAreNeverGuessed()
{
    const auto master = [](float value) { return floatTensor({value}, {1}); };
    StateDict ordered = bf16Weights({"a", "b", "c2", "d"});
    QVERIFY(!adoptUnnamedMasters({{master(1.001F), master(1.002F), master(2.001F)}, {master(1.003F)}}, ordered));
    QCOMPARE(floatsOf(*ordered.find("b")).at(0), 1.002F);
    QCOMPARE(floatsOf(*ordered.find("d")).at(0), 1.003F);

    StateDict ambiguous = bf16Weights({"a", "b", "c2"});
    QVERIFY(
        adoptUnnamedMasters({{master(1.001F)}, {master(1.002F), master(2.001F)}}, ambiguous).value().ends_with("a, b"));
    QVERIFY(originOf(*ambiguous.find("a")) == Origin::Widened && originOf(*ambiguous.find("c2")) == Origin::Master);

    StateDict foreign = bf16Weights({"a", "c2"});
    QVERIFY(adoptUnnamedMasters({{master(1.001F), master(7)}}, foreign));
    QVERIFY(originOf(*foreign.find("a")) == Origin::Widened);
}

void TrainingTest::damagedMetadataIsAnErrorAndNoCrash()
{
    std::mt19937 random(2);
    int refusals = 0;
    for (const char* path :
         {"dcp-2d-mesh-bf16/checkpoint/.metadata",
          "megatron-dist-bf16-distopt-masters/checkpoints/iter_0000003/.metadata",
          "deepspeed-moe-zero2/output/global_step3/mp_rank_00_model_states.pt",
          "deepspeed-zero3-fp16-lora-step/output/global_step2/zero_pp_rank_0_mp_rank_00_model_states.pt"}) {
        const Scratch scratch;
        const fs::path folder = scratch.copy(fs::path(path).parent_path(), "run");
        const std::string whole = readFile(corpus(path));
        for (int trial = 0; trial < 150; ++trial) {
            std::string bytes = whole;
            bytes[random() % std::min<size_t>(bytes.size(), 12'000)] = static_cast<char>(random());
            scratch.write("run" / fs::path(path).filename(), bytes);
            refusals += errorOf([&] { checkExport(openCheckpoint(folder)); }) ? 1 : 0;
        }
    }
    QVERIFY(refusals > 0);
}

TEST_SUITE(TrainingTest)
#include "training_test.moc"
