#include "core/suggest/findings.h"
#include "core/suggest/questions/codebases.h"
#include "tests/support/support.h"

#include <numeric>

using namespace ckptscope;
using namespace ckptscope::test;

/// What is called certain must be true, and what matches may still be in doubt.
class CertaintyTest : public QObject {
    Q_OBJECT

private slots:
    void lookAlikes_data();
    void lookAlikes();
    void placingOneLookAlikeDoesNotSettleTheOther();
    void aLongShiftedListIsNotTakenByItsNumbers();
    void questions_data();
    void questions();
    void companions_data();
    void companions();
    void aSeparateHeadIsNamed_data();
    void aSeparateHeadIsNamed();
    void aSeparateHeadIsNotCoveredByATie();
    void ported_data();
    void ported();
};

namespace {

QString keysOf(const Plan& plan, const std::vector<size_t>& targets)
{
    QStringList keys;
    for (const size_t target : targets) {
        keys << QString::fromStdString(plan.targets[target].key).remove(".weight");
    }
    return keys.join(' ');
}

/// Takes one certain fix after another, as a trusting user would.
Plan afterCertainFixes(Plan plan)
{
    for (;;) {
        const std::vector<Finding> findings = diagnose(plan).findings;
        const auto certain = std::ranges::find(findings, Confidence::Certain, &Finding::confidence);
        if (certain == findings.end()) {
            return plan;
        }
        plan = makePlan(plan.checkpoint, plan.model, certain->fixes[0].appliedTo(plan.rules));
    }
}

QString missingIn(const Plan& plan)
{
    std::vector<size_t> missing;
    for (size_t target = 0; target < plan.targets.size(); ++target) {
        if (plan.targets[target].status == Status::Missing) {
            missing.push_back(target);
        }
    }
    return keysOf(plan, missing);
}

QString mapping(const QString& from, const QString& to)
{
    return QString(R"({"rule": "map", "from": "%1", "to": "%2"})").arg(from, to);
}

/// One layer, with modules of these names and shapes beside two matrices that pair by name.
QString layerWith(const QString& modules)
{
    QString keys = "embed.weight:10x4 l.0.up_proj.weight:8x4 l.0.down_proj.weight:4x8";
    for (const QString& module : modules.split(' ', Qt::SkipEmptyParts)) {
        keys += " l.0." + QString(module).replace(":", ".weight:");
    }
    return keys;
}

void addJobColumns()
{
    for (const char* column : {"saved", "wanted", "rules", "expected"}) {
        QTest::addColumn<QString>(column);
    }
}

void addJob(const char* name, const QString& saved, const QString& wanted, const QString& rules,
            const QString& expected)
{
    QTest::newRow(name) << saved << wanted << rules << expected;
}

Plan planOfJob()
{
    QFETCH(const QString, saved);
    QFETCH(const QString, wanted);
    QFETCH(const QString, rules);
    return planOf(saved, wanted, rules);
}

} // namespace

void CertaintyTest::lookAlikes_data()
{
    addJobColumns();
    const auto row = [](const char* name, const char* saved, const char* wanted, const char* open) {
        addJob(name, layerWith(saved), layerWith(wanted), "", open);
    };
    row("told apart by name", "query:4x4 key:4x4", "q_proj:4x4 k_proj:4x4", "");
    row("counted on both sides", "conv1:4x4 conv2:4x4", "mix1:4x4 mix2:4x4", "");
    row("a layer's two norms", "norm1:4 norm2:4", "attn_norm:4 ffn_norm:4", "");
    row("three norms by order", "norm1:4 norm2:4 norm3:4", "self_attn_norm:4 cross_attn_norm:4 ffn_norm:4",
        "l.0.self_attn_norm l.0.cross_attn_norm l.0.ffn_norm");
    row("one word for both", "main:4x4 residual:4x4", "residual1:4x4 residual2:4x4", "l.0.residual1 l.0.residual2");
    row("four norms",
        "input_layernorm:4 post_attention_layernorm:4 pre_feedforward_layernorm:4 post_feedforward_layernorm:4",
        "attention_norm:4 attention_gain:4 ffn_norm:4 ffn_gain:4", "l.0.attention_gain l.0.ffn_norm l.0.ffn_gain");
    addJob("gate and up by order", layers("l.#.fc11.weight:8x4 l.#.fc12.weight:8x4 l.#.fc2.weight:4x8", {0}),
           layers("l.#.gate_proj.weight:8x4 l.#.up_proj.weight:8x4 l.#.down_proj.weight:4x8", {0}), "",
           "l.0.gate_proj l.0.up_proj");
    addJob("one scope for two", "tower.a.weight:2x3 tower.b.weight:3x4",
           "left_tower.a.weight:2x3 left_tower.b.weight:3x4 right_tower.a.weight:2x3 right_tower.b.weight:3x4", "",
           "left_tower.a left_tower.b right_tower.a right_tower.b");
}

void CertaintyTest::lookAlikes()
{
    QTEST(missingIn(afterCertainFixes(planOfJob())), "expected");
}

void CertaintyTest::placingOneLookAlikeDoesNotSettleTheOther()
{
    const Plan plan =
        planOf(layerWith("fc11:6x4 fc12:6x4"), layerWith("value_mix:6x4 other_mix:6x4"), mapping("fc11", "value_mix"));
    QCOMPARE(missingIn(afterCertainFixes(plan)), "l.0.other_mix");
    QCOMPARE(diagnose(plan).findings.at(0).confidence, Confidence::Question);
}

void CertaintyTest::aLongShiftedListIsNotTakenByItsNumbers()
{
    for (const int count : {6, 14, 40}) {
        std::vector<int> fromZero(count);
        std::vector<int> fromOne(count);
        std::iota(fromZero.begin(), fromZero.end(), 0);
        std::iota(fromOne.begin(), fromOne.end(), 1);
        const Plan plan = afterCertainFixes(
            planOf(layers("h.#.up.weight:8x4 h.#.down.weight:4x8 h.#.norm.weight:4", fromOne),
                   layers("layers.#.up.weight:8x4 layers.#.down.weight:4x8 layers.#.norm.weight:4", fromZero)));
        QVERIFY2(textOf(plan).contains("layers.3.up.weight<-h.4.up.weight"), qPrintable(textOf(plan)));
    }
}

void CertaintyTest::questions_data()
{
    addJobColumns();
    const QString stage = "s.#.weight:4x4";
    addJob("counted from 1", layers(stage, {1, 2, 3}), layers(stage, {0, 1, 2}), "", "shifted_numbers: s.1 s.2");
    addJob("renumbered by a rule", layers(stage, {1, 2, 3}), layers(stage, {0, 1, 2}), mapping("s.{i}", "s.{i-1}"), "");
    addJob("only deeper", layers(stage, {0, 1, 2}), layers(stage), "", "");
    addJob("activations counted", layers(stage, {0, 1, 2}), layers(stage, {0, 2, 4}), "", "shifted_numbers: s.2");
    addJob("a layer put in front", "s.0.weight:4x4 s.1.weight:4x4 s.2.weight:2x4",
           "s.0.weight:4x3 s.1.weight:4x4 s.2.weight:4x4 s.3.weight:2x4", "", "shifted_numbers: s.1");
    addJob("numbers in names", "conv0.weight:4x4 conv1.weight:4x4", "conv1.weight:4x4 conv2.weight:4x4", "",
           "shifted_numbers: conv1; other_meaning: conv1");
    addJob("the first has a name", layers(stage), "entry.weight:4x4 s.0.weight:4x4", "", "shifted_numbers: s.0");
    addJob("the gap filled wrongly", layers(stage), "entry.weight:4x4 s.0.weight:4x4", mapping("s.1", "entry"),
           "shifted_numbers: s.0");

    const QString twoNorms = layerWith("input_layernorm:4 post_attention_layernorm:4");
    addJob("a norm with two meanings", twoNorms, layerWith("post_attention_layernorm:4 post_feedforward_layernorm:4"),
           "", "other_meaning: l.0.post_attention_layernorm");
    addJob("a name that moved on", layerWith("proj:4x4 proj_out:4x4"), layerWith("proj_first:4x4 proj:4x4"),
           mapping("proj_out", "proj_first"), "other_meaning: l.0.proj");
    addJob("a scope with two meanings", layerWith("attn.q:4x4 cross_attn.q:4x4"),
           layerWith("self_attn.q:4x4 attn.q:4x4"), "", "other_meaning: l.0.attn.q");
    addJob("a synonym beside it", layerWith("attention_norm:4 ffn_norm:4"), layerWith("attn_norm:4 ffn_norm:4"),
           mapping("attention_norm", "attn_norm"), "");

    const QString attention = "tok.weight:10x4 l.0.self_attn.q_proj.weight:4x4 l.0.self_attn.k_proj.weight:4x4";
    const QString ported = QString(attention).replace("self_attn", "attn");
    const QString toPorted = mapping("self_attn", "attn");
    addJob("q_proj on both sides", attention, ported, toPorted, "rotary: l.0.attn.q_proj l.0.attn.k_proj");
    addJob("learned positions", attention + " pos.weight:5x4", ported + " pos.weight:5x4", toPorted, "");
    const QString tower = " visual.pos.weight:5x4 visual.b.0.q.weight:4x4";
    addJob("positions of another tower", attention + tower, ported + tower, toPorted,
           "rotary: l.0.attn.q_proj l.0.attn.k_proj");
    addJob("only wrappers", "module." + QString(attention).replace(" l.0.", " module.l.0._orig_mod."), attention,
           mapping("^module", "") + "," + mapping("_orig_mod", ""), "");

    addJob("a bare square", "text_projection:4x4", "text_projection.weight:4x4",
           mapping("text_projection", "text_projection.weight"), "square_transpose: text_projection");
    addJob("a square kernel", "d.kernel:4x4", "d.weight:4x4", mapping("kernel", "weight"), "square_transpose: d");
    addJob("a square table", "pos_embed:4x4", "pos_embed.weight:4x4", mapping("pos_embed", "pos_embed.weight"), "");

    const QString parts = "a.query.weight:4x4 a.key.weight:4x4 a.value.weight:4x4 pos:3x4";
    const QString whole = "a.qkv.weight:12x4 pos:3x4";
    const QString concat = R"({"rule": "concat", "from": ["%1", "%2", "value"], "to": "qkv"})";
    addJob("joined in order", parts, whole, concat.arg("query", "key"), "");
    addJob("joined out of order", parts, whole, concat.arg("key", "query"), "fused_order: a.qkv");
    addJob("split out of order", whole, parts, R"({"rule": "split", "from": "qkv", "to": ["key", "query", "value"]})",
           "fused_order: a.query a.key a.value");
    addJob("up before gate", "gate_proj.weight:4x2 up_proj.weight:4x2", "gate_up_proj.weight:8x2",
           R"({"rule": "concat", "from": ["up_proj", "gate_proj"], "to": "gate_up_proj"})",
           "fused_order: gate_up_proj");
    const QString reordered = mapping("up_gate_proj", "gate_up_proj");
    addJob("named in another order", "m.up_gate_proj.weight:8x2", "m.gate_up_proj.weight:8x2", reordered,
           "fused_order: m.gate_up_proj");
    addJob("and then swapped", "m.up_gate_proj.weight:8x2", "m.gate_up_proj.weight:8x2",
           reordered + R"(, {"rule": "swap-halves", "keys": "gate_up_proj"})", "");
    addJob("counted from the other end", layers(stage) + " s.1.up.weight:4x4", layers(stage) + " s.0.up.weight:4x4", "",
           "shifted_numbers: s.0 s.1");
    addJob("fused under another name", "a.query_key_value.weight:12x4 pos:3x4", whole,
           mapping("query_key_value", "qkv"), "qkv_layout: a.qkv");
}

void CertaintyTest::questions()
{
    const Plan plan = planOfJob();
    QStringList asked;
    for (const Finding& question : openQuestions(plan)) {
        asked << QString::fromUtf8(idOf(question.cause)) + ": " + keysOf(plan, question.targets);
    }
    QTEST(asked.join("; "), "expected");
}

void CertaintyTest::companions_data()
{
    addJobColumns();
    const QString plain = layerWith("c:6x4");
    const auto row = [&plain](const char* name, const QString& keys, const char* words, const QString& rules = {}) {
        addJob(name, layerWith("") + QString(" " + keys).replace(" ", " l.0."), plain, rules, words);
    };
    row("without the mask", "c.weight_orig:6x4 c.weight_mask:6x4", "pruning",
        R"({"rule": "drop", "keys": "weight_mask"})");
    row("any parametrization", "c.parametrizations.weight.original:6x4", "a parametrization");
    addJob("the model's", plain, layerWith("") + " l.0.c.weight_orig:6x4 l.0.c.weight_mask:6x4", "", "pruning");
    addJob("factors without their alpha", plain + " l.0.c.lora_down.weight:1x4 l.0.c.lora_up.weight:6x1 l.0.c.alpha:1",
           plain + " l.0.c.lora_A.default.weight:1x4 l.0.c.lora_B.default.weight:6x1", "", "adapter");
}

void CertaintyTest::companions()
{
    QFETCH(const QString, expected);
    const Plan plan = planOfJob();
    const BestGuess guess = guessRules(plan);
    QCOMPARE(missingIn(makePlan(plan.checkpoint, plan.model, guess.rules)), missingIn(plan));
    QVERIFY(std::ranges::any_of(guess.unexplained, [&](const Finding& finding) {
        return QString::fromStdString(finding.why).contains(expected);
    }));
}

void CertaintyTest::aSeparateHeadIsNamed_data()
{
    QTest::addColumn<QString>("head");
    for (const char* name : {"lm_head", "output", "head", "proj_out", "to_logits.1", "decoder"}) {
        QTest::newRow(name) << QString(name) + ".weight";
    }
}

void CertaintyTest::aSeparateHeadIsNamed()
{
    QFETCH(const QString, head);
    const auto findings = diagnose(planOf(layerWith("") + " " + head + ":10x4", layerWith(""))).findings;
    QCOMPARE(findings.size(), 1);
    QCOMPARE(findings[0].cause, Cause::TiedHead);
    QCOMPARE(findings[0].confidence, Confidence::Question);
    QVERIFY(QString::fromStdString(findings[0].why).contains(head));
}

void CertaintyTest::aSeparateHeadIsNotCoveredByATie()
{
    const Plan plan = planOf(layerWith("") + " generator.weight:10x4", layerWith("") + " lm_head.weight=embed.weight");
    QCOMPARE(missingIn(afterCertainFixes(plan)), "lm_head");
    QVERIFY(textOf(withRulesAdded(plan, diagnose(plan).findings.at(0).fixes.at(0).rules))
                .contains("lm_head.weight<-generator.weight"));
}

void CertaintyTest::ported_data()
{
    addJobColumns();
    const auto row = [](const char* name, const QString& saved, const QString& rules, const char* ported = "") {
        addJob(name, saved, "", rules, ported);
    };
    row("wrappers", "module.l.0._orig_mod.q.weight", mapping("^module", "") + "," + mapping("_orig_mod", ""));
    row("PEFT", "base_model.model.l.0.q.base_layer.weight", mapping("base_layer", ""));
    row("a spelling", "l.0.norm.gamma", mapping("gamma", "weight"));
    row("an outer scope", "encoder.blocks.3.attn.q.weight", mapping("encoder.blocks.3", "backbone.layers.0"));
    row("an outermost module", "fc.weight", mapping("fc", "head"));
    row("a tied head", "model.embed.weight", R"({"rule": "copy", "from": "model.embed", "to": "lm_head"})");
    row("a vocabulary", "embed.weight:4x2", R"({"rule": "resize", "keys": "embed", "size": 3})");
    row("a module's name", "l.0.wq.weight l.0.norm.weight", mapping("wq", "q"), "l.0.q");
    row("a scope in a layer", "l.0.attn.q.weight", mapping("attn", "self_attn"), "l.0.self_attn.q");
    row("a transpose", "l.0.q.weight:2x3", R"({"rule": "transpose", "keys": "q"})", "l.0.q");
}

void CertaintyTest::ported()
{
    const Plan plan = planOfJob();
    QTEST(keysOf(plan, portedTargets(plan)), "expected");
}

TEST_SUITE(CertaintyTest)
#include "certainty_test.moc"
