#include "core/model/model.h"
#include "core/suggest/findings.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;

/// Ports at real size are in tests/frameworks/test_jobs.py.
class FindingsTest : public QObject {
    Q_OBJECT

private slots:
    void causes_data();
    void causes();
    void float8ScalesAreApplied();
    void aBetterRootIsOffered();
    void anErrorGivesNamesToGoBy();
    void eitherCopyCanBeChosen();
    void aStopCancels();
};

namespace {

QString prefixed(const QString& prefix, const QString& keys)
{
    return prefix + QString(keys).replace(' ', " " + prefix);
}

/// "wrapper! new_head? not_in_model": with ! if certain and ? if a question.
QString causesOf(const Plan& plan)
{
    QStringList causes;
    for (const Finding& finding : diagnose(plan).findings) {
        causes << QString::fromUtf8(idOf(finding.cause)) + (finding.confidence == Confidence::Certain    ? "!"
                                                            : finding.confidence == Confidence::Question ? "?"
                                                                                                         : "");
    }
    return causes.join(' ');
}

QString linesOf(const Rules& rules)
{
    QStringList lines;
    for (const Rule& rule : rules) {
        lines << QString::fromStdString(std::string(kindName(rule)) + " " + describe(rule));
    }
    return lines.join("; ");
}

QString smallModel()
{
    return "embed.weight:10x4 " + layers("l.#.up.weight:8x4 l.#.down.weight:4x8");
}

} // namespace

void FindingsTest::causes_data()
{
    const QString mlp = "l.#.up.weight:8x4 l.#.down.weight:4x8";
    const QString body = smallModel();
    QTest::addColumn<QStringList>("job");
    QTest::addColumn<QString>("causes");
    QTest::addColumn<QString>("guess");
    const auto row = [](const char* name, const QStringList& job, const char* causes, const char* guess = "") {
        QTest::newRow(name) << job << causes << guess;
    };
    row("nothing", {body, body}, "");
    row("wrappers", {prefixed("module.", body).replace("l.1.", "l.1._orig_mod."), body}, "wrapper!",
        "map ^module → (nothing); map _orig_mod → (nothing)");
    row("PEFT",
        {body, prefixed("base_model.model.",
                        QString(body).replace("up.", "up.base_layer.") + " " +
                            layers("l.#.up.lora_A.default.weight:1x4 l.#.up.lora_B.default.weight:8x1"))},
        "peft! new_lora!", "map ^ → base_model.model; map up → up.base_layer; keep lora_(A|B)");
    row("a moved scope", {prefixed("adaptor.", body), prefixed("audio_adaptor.", body)}, "moved_scope!",
        "map ^adaptor → audio_adaptor");
    const QString block = layers("#.up.weight:80x4 #.down.weight:4x80");
    row("the layers moved apart from the rest",
        {"net.wte.weight:10x4 net.wpe.weight:6x4 " + prefixed("net.blocks.", block),
         "gpt.wte.weight:10x4 gpt.wpe.weight:6x4 " + prefixed("gpt.h.", block)},
        "moved_scope! renamed!", "map ^net.blocks → gpt.h; map ^net → gpt");
    row("a scope with another part to play", {prefixed("actor.", body), prefixed("critic.", body)}, "moved_scope?",
        "map ^actor → critic");
    row("an encoder is no decoder", {prefixed("encoder.", body), prefixed("decoder.", body)}, "renamed");
    row("a real gamma stays", {body + " n.gamma:4 n.beta:4 l.0.gamma:4", body + " n.weight:4 n.bias:4 l.0.gamma:4"},
        "spelling!", "map ^n.gamma → n.weight; map beta → bias");
    row("weight_norm",
        {body + " c.weight_g:4 c.weight_v:4x3 d.weight_g:5 d.weight_v:5x3",
         body + " c.parametrizations.weight.original0:4 c.parametrizations.weight.original1:4x3"
                " d.parametrizations.weight.original0:5 d.parametrizations.weight.original1:5x3"},
        "spelling!", "map weight_(g|v)$ → parametrizations.weight.(original0|original1)");
    row("weight_norm against a plain weight", {body + " c.weight_g:4x1 c.weight_v:4x3", body + " c.weight:4x3"},
        "reparametrized!", "fold-weight-norm everywhere");
    row("a head that the model ties", {body, body + " lm_head.weight=embed.weight"}, "tied_head!",
        "copy ^embed → lm_head");
    row("a head that may be tied", {body, body + " lm_head.weight:10x4"}, "tied_head?", "copy ^embed → lm_head");
    row("a tied head too many", {body + " lm_head.weight=embed.weight", body}, "tied_head!", "drop ^lm_head");
    row("tied but fed apart", {body + " lm_head.weight:10x4", body + " lm_head.weight=embed.weight"}, "tied_apart?");
    row("LoRA pairs", {body + " l.0.up.lora_A.weight:1x4 l.0.up.lora_B.weight:8x1", body}, "lora_pairs?",
        "merge-lora alpha 1");
    row("stale buffers", {body + " " + layers("l.#.rotary.inv_freq"), body + " position_ids"},
        "stale_buffer! stale_buffer!", "drop inv_freq; keep position_ids");
    row("a grown vocabulary", {body, QString(body).replace("10x4", "12x4")}, "vocabulary?",
        "resize ^embed, with the mean");
    row("a head of another size", {body + " fc.weight:3x4", body + " fc.weight:2x4"}, "new_head?", "keep ^fc");
    row("two heads of one shape", {body + " value_head.weight:2x4", body + " reward_head.weight:2x4"},
        "new_head? not_in_model", "keep ^reward_head");
    row("transposed",
        {"embed.weight:10x4 " + layers("l.#.up.weight:4x8 l.#.down.weight:8x4 l.#.o.weight:4x4"),
         body + " " + layers("l.#.o.weight:4x4")},
        "transposed!", "transpose (down|up); transpose o");
    const QString numbered = layers("l.#.w1.weight:8x4 l.#.w2.weight:4x8 l.#.w3.weight:8x4");
    row("transposed, or swapped", {layers("l.#.w1.weight:8x4 l.#.w2.weight:8x4 l.#.w3.weight:4x8"), numbered},
        "transposed?", "transpose (w2|w3)");
    row("numbered, and all transposed", {layers("l.#.w1.weight:4x8 l.#.w2.weight:8x4 l.#.w3.weight:4x8"), numbered},
        "transposed!", "transpose ^l");
    row("swapped, not transposed",
        {layers("l.#.fc1.weight:8x4 l.#.fc1.bias:8 l.#.fc2.weight:4x8 l.#.fc2.bias:4"),
         layers("l.#.fc1.weight:4x8 l.#.fc1.bias:4 l.#.fc2.weight:8x4 l.#.fc2.bias:8")},
        "other_width");
    row("fused",
        {body + " " + layers("l.#.qkv.weight:12x4"),
         body + " " + layers("l.#.q.weight:4x4 l.#.k.weight:4x4 l.#.v.weight:4x4")},
        "fused?", "split qkv → (q|k|v)");
    row("shapes outrank a convention",
        {layers("l.#.w1.weight:8x4 l.#.w2.weight:8x4 l.#.w3.weight:4x8"),
         layers("l.#.gate_proj.weight:8x4 l.#.up_proj.weight:8x4 l.#.down_proj.weight:4x8")},
        "renamed? renamed!", "map (w1|w2) → (gate|up)_proj; map w3 → down_proj");
    row("another depth", {body, "embed.weight:10x4 " + layers(mlp, {0, 1, 2})}, "other_depth");
    row("a spare layer fills no gap",
        {"embed.weight:10x4 " + layers(mlp, {1, 2, 3}), "embed.weight:10x4 " + layers(mlp, {0, 1, 2})},
        "other_depth other_depth shifted_numbers?");
    row("another width", {layers(mlp, {0, 1, 2}), layers(QString(mlp).replace('4', '5'), {0, 1, 2})}, "other_width");
    row("an averaged copy", {body + " " + prefixed("ema.", body), body}, "second_copy?", "drop ^ema");
    row("the same layers in another model",
        {body, "patch_embed.weight:4x3x2x2 " + layers("blocks.#.fc1.weight:8x4 blocks.#.fc2.weight:4x8")}, "unrelated");
    row("a conflict", {body + " x:10x4", body, R"({"rule": "map", "from": "x", "to": "embed.weight"})"}, "conflict",
        "map x → embed.weight");
    row("on top of the user's rules",
        {prefixed("a.", body) + " b.n.gamma:4", body + " n.weight:4",
         R"j({"rule": "map", "from": "^(a|b)", "to": ""})j"},
        "spelling!", "map ^(a|b) → (nothing); map gamma → weight");
    row("rotary, where the shapes match",
        {"tok.weight:10x4 l.0.wq.weight:4x4 l.0.wk.weight:4x4",
         "tok.weight:10x4 l.0.q_proj.weight:4x4 l.0.k_proj.weight:4x4",
         R"j({"rule": "map", "from": "w(q|k)", "to": "(q|k)_proj"})j"},
        "rotary?", "map w(q|k) → (q|k)_proj; rope-permute ^l to halves, heads of 4");
}

void FindingsTest::causes()
{
    QFETCH(QStringList, job);
    const Plan plan = makePlan(checkpointOf(job[0].toStdString()), checkpointOf(job[1].toStdString()),
                               rulesOf(job.value(2).toStdString()));
    QTEST(causesOf(plan), "causes");
    QTEST(linesOf(guessRules(plan).rules), "guess");

    // Every unresolved key is explained, and a certain fix does what it says by itself.
    std::set<size_t> explained;
    for (const Finding& finding : diagnose(plan).findings) {
        explained.insert(finding.targets.begin(), finding.targets.end());
        if (finding.confidence == Confidence::Certain) {
            const Plan after = makePlan(plan.checkpoint, plan.model, finding.fixes[0].appliedTo(plan.rules));
            QVERIFY(std::ranges::none_of(finding.targets,
                                         [&](size_t target) { return isProblem(after.targets[target].status); }));
        }
    }
    for (size_t target = 0; target < plan.targets.size(); ++target) {
        QVERIFY(!isProblem(plan.targets[target].status) || explained.contains(target));
    }
}

void FindingsTest::float8ScalesAreApplied()
{
    const Scratch scratch;
    const auto checkpoint = openCheckpoint(scratch.write(
        "fp8.json",
        R"({"l.weight": {"dtype": "F8_E4M3", "shape": [4, 4]}, "l.weight_scale": {"dtype": "F32", "shape": []}})"));
    const Plan plan = makePlan(checkpoint, checkpointOf("l.weight:4x4"), {});
    QCOMPARE(causesOf(plan), "float8_scales!");
    QVERIFY(!makePlan(plan.checkpoint, plan.model, guessRules(plan).rules).hasProblems());
}

void FindingsTest::aBetterRootIsOffered()
{
    auto contents = std::make_shared<Contents>(Contents{.tree = dictNode()});
    for (const auto& [name, keys] :
         {std::pair("model", QString("d.0.weight:3x3 d.1.weight:3x3")), std::pair("generator", smallModel())}) {
        contents->tree.children.push_back(checkpointOf(keys.toStdString())->contents().tree);
        contents->tree.children.back().name = name;
    }
    const Plan plan =
        makePlan(std::make_shared<Checkpoint>(contents, std::nullopt), checkpointOf(smallModel().toStdString()), {});
    QCOMPARE(causesOf(plan), "wrong_root?");
    QCOMPARE(diagnose(plan).findings[0].fixes[0].root, "generator");
}

void FindingsTest::anErrorGivesNamesToGoBy()
{
    const auto causesFor = [](const QString& saved, const QString& wanted) {
        const CheckpointPtr checkpoint = checkpointOf(prefixed(saved, "a.weight:2x2 b.weight:2x2").toStdString());
        const QString text =
            QString("Missing keys: ['%2a.weight', '%2b.weight'] Unexpected keys: ['%1a.weight', '%1b.weight']")
                .arg(saved, wanted);
        return causesOf(
            makePlan(checkpoint, modelFromError(memorySource("error", text.toStdString()), checkpoint), {}));
    };
    QCOMPARE(causesFor("module.", "model."), "moved_scope!");
    QCOMPARE(causesFor("enc.", "audio_encoder."), "moved_scope?");
}

void FindingsTest::eitherCopyCanBeChosen()
{
    const Plan plan = makePlan(
        checkpointOf((prefixed("teacher.", smallModel()) + " " + prefixed("student.", smallModel())).toStdString()),
        checkpointOf(smallModel().toStdString()), {});
    const std::vector<Fix> fixes = diagnose(plan).findings.at(0).fixes;
    QCOMPARE(linesOf(fixes.at(0).rules), "drop ^teacher; map ^student → (nothing)");
    QCOMPARE(linesOf(fixes.at(1).rules), "drop ^student; map ^teacher → (nothing)");
}

void FindingsTest::aStopCancels()
{
    std::stop_source stop;
    stop.request_stop();
    QVERIFY_THROWS_EXCEPTION(Cancelled, diagnose(makePlan(checkpointOf(prefixed("module.", smallModel()).toStdString()),
                                                          checkpointOf(smallModel().toStdString()), {}),
                                                 stop.get_token()));
}

TEST_SUITE(FindingsTest)
#include "findings_test.moc"
