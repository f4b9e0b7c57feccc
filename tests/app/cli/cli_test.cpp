#include "core/text/json.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;

class CliTest : public QObject {
    Q_OBJECT

private slots:
    void lsFoldsLayersAndNamesTheRoots();
    void diffReportsEachClass();
    void aSpecMatchesItsCheckpoint();
    void aDryRunWritesNothing();
    void mistakesExitWith2AndOneMessage();
    void keysCannotDriveTheTerminal();
    void everyCommandsHelpHasAnExample();
};

namespace {

QString path(const std::string& inCorpus)
{
    return corpus(inCorpus).c_str();
}

Json jsonOf(const Outcome& outcome)
{
    return parseJson(outcome.out.toStdString(), "standard output");
}

} // namespace

void CliTest::lsFoldsLayersAndNamesTheRoots()
{
    const QString llama = runCli({"ls", path("sharded-llama-by-folder/tiny-llama")}).out;
    QVERIFY(llama.contains("layers.{0-2}"));
    QCOMPARE(llama.count("q_proj.weight"), 1);

    const QString ema = path("torch-ema-root/last.pt");
    QVERIFY(runCli({"ls", ema}).out.contains("root: model; --root also takes ema.shadow"));
    QVERIFY(runCli({"ls", ema, "--all"}).out.contains("decay = 0.99"));
    const Json json = jsonOf(runCli({"ls", ema, "--json", "--root", "ema.shadow"}));
    QVERIFY(json["root"] == "ema.shadow");
    const Json first{{"key", "pixel_mean"},
                     {"dtype", "F32"},
                     {"shape", {3, 1, 1}},
                     {"origin", "stored"},
                     {"files", Json::array({ema.toStdString()})}};
    QCOMPARE(inlineJson(json["tensors"][0]), inlineJson(first));

    const QString run = runCli({"ls", path("deepspeed-zero3-bf16-no-latest/output")}).out;
    QVERIFY(run.contains("step: global_step10, because it has the highest step\n"));
    QVERIFY(run.contains("--step takes: global_step9, global_step10\n"));
}

void CliTest::diffReportsEachClass()
{
    const Scratch scratch;
    scratch.write("a.json", R"({"x.w": {"dtype": "BF16", "shape": [2]}, "s": {"dtype": "F32", "shape": [3]},
                                "u": {"dtype": "F32", "shape": []}})");
    scratch.write("b.json", R"({"y.w": {"dtype": "F32", "shape": [2]}, "s": {"dtype": "F32", "shape": [4]},
                                "m": {"dtype": "F32", "shape": []}, "k": {"dtype": "F32", "shape": []}})");
    const Outcome outcome =
        runCli({"diff", "a.json", "b.json", "--scope-map", "x.,y.", "--excludes", "k", "--json"}, scratch.path());
    QCOMPARE(outcome.exitCode, 1);
    const Json json = jsonOf(outcome);
    std::string rows;
    for (const Json& row : json["keys"]) {
        rows += inlineJson(Json::array({row["key"], row["status"], row["sources"]}));
    }
    QCOMPARE(rows,
             R"(["y.w", "matched", ["x.w"]]["s", "shape_mismatch", ["s"]]["m", "missing", []]["k", "excluded", []])");
    QCOMPARE(inlineJson(json["unexpected"]), R"(["u"])");
    QVERIFY(json["loaded_share"] == 0.25);
}

void CliTest::aSpecMatchesItsCheckpoint()
{
    const Scratch scratch;
    const QString checkpoint = path("sharded-gpt2-bin/tiny-gpt2");
    QCOMPARE(runCli({"spec", checkpoint, "-o", "spec.json"}, scratch.path()).exitCode, 0);
    QCOMPARE(runCli({"diff", checkpoint, "spec.json"}, scratch.path()).exitCode, 0);
    QCOMPARE(runCli({"spec", checkpoint, "-o", "spec.json"}, scratch.path()).exitCode, 2);
    QVERIFY(runCli({"export", "spec.json", "-o", "out.pt"}, scratch.path()).error.contains("no values"));
}

void CliTest::aDryRunWritesNothing()
{
    const Scratch scratch;
    const QStringList arguments{"export", path("torch-views/views.pt"), "-o", "out.pt", "--json"};
    const Json dry = jsonOf(runCli(arguments + QStringList{"--dry-run"}, scratch.path()));
    QCOMPARE(scratch.list(), "");
    QCOMPARE(runCli(arguments, scratch.path()).exitCode, 0);
    QVERIFY(dry["bytes"] == file_size(scratch / "out.pt"));
}

void CliTest::mistakesExitWith2AndOneMessage()
{
    const Scratch scratch;
    const QString file = path("torch-views/views.pt");
    for (const QStringList& arguments :
         QList<QStringList>{{"ls"},
                            {"ls", "absent.pt"},
                            {"ls", file, "--root", "nowhere"},
                            {"frobnicate"},
                            {"diff", file, file, "--scope-map", "a,b,c"},
                            {"diff", file, file, "--scope-map", ""},
                            {"diff", file, file, "--excludes", "a,"},
                            {"diff", file, file, "--excludes", ""},
                            {"export", file, "-o", "a.pt", "--dtype", "int8"},
                            {"export", file, "-o", "a.pt", "--fill", "model"},
                            {"export", file, "-o", "a.pt", "--force", "--skip-existing"},
                            {"export", file, "-o", "no/a.pt"},
                            {"export", file, "-o", "a.safetensors", "--wrap", "state_dict"}}) {
        const Outcome outcome = runCli(arguments, scratch.path());
        QVERIFY2(outcome.exitCode == 2 && outcome.out.isEmpty() && outcome.error.count('\n') == 1,
                 qPrintable(arguments.join(' ')));
    }
    QCOMPARE(scratch.list(), "");
}

void CliTest::keysCannotDriveTheTerminal()
{
    const Scratch scratch;
    scratch.write("a.json", R"({"\u001b[2Jkey": {"dtype": "F32", "shape": [2]}})");
    const QString out = runCli({"ls", "a.json"}, scratch.path()).out;
    QVERIFY(out.contains(R"(\x1b[2Jkey)") && !out.contains('\x1b'));
}

void CliTest::everyCommandsHelpHasAnExample()
{
    for (const char* command : {"ls", "diff", "suggest", "export", "spec", "check", "compare", "rules"}) {
        const Outcome outcome = runCli({command, "--help"});
        QCOMPARE(outcome.exitCode, 0);
        QVERIFY(outcome.out.contains(QString("\n  ckptscope %1 ").arg(command)));
    }
}

TEST_SUITE(CliTest)
#include "cli_test.moc"
