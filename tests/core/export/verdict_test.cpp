#include "core/export/verdict/verdict.h"
#include "core/io/byte_source.h"
#include "core/remap/decided_rules.h"
#include "core/suggest/answers.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;

class VerdictTest : public QObject {
    Q_OBJECT

private slots:
    void doubts_data();
    void doubts();
    void companionsAreNotLeftBehind_data();
    void companionsAreNotLeftBehind();
    void strictRefusesUntilADecisionClosesTheDoubt();
    void aDecisionLapsesWithItsKeysOrTheirRules();
    void decisionsAreKeptInTheRulesFile();
    void evidenceIsOnlyWhatWasCompared();
    void anAnswerTakesThePlaceOfTheGuess();
};

namespace {

/// "left_behind(a.gain) rule()".
QString openDoubts(const Plan& plan, const Decisions& decisions = {})
{
    QStringList parts;
    for (const Doubt& doubt : verdictAsItStands(plan, decisions).open) {
        parts << QString::fromStdString(doubt.id + "(" + doubt.keys + ")");
    }
    return parts.join(' ');
}

Decisions acceptingAll(const Plan& plan)
{
    Decisions decisions;
    for (const Doubt& doubt : verdictAsItStands(plan, {}).open) {
        record(decisions, decide(plan, doubt));
    }
    return decisions;
}

} // namespace

void VerdictTest::doubts_data()
{
    for (const char* column : {"checkpoint", "model", "rules", "doubts"}) {
        QTest::addColumn<QString>(column);
    }
    const auto row = [](const char* name, const char* checkpoint, const char* model, const char* rules,
                        const char* doubts) { QTest::newRow(name) << checkpoint << model << rules << doubts; };
    row("a prefix", "module.a.weight module.b.weight", "a.weight b.weight",
        R"({"rule": "map", "from": "^module", "to": ""})", "");
    row("beside a weight", "a.weight a.gain", "a.weight", "", "left_behind(a.gain)");
    row("a padded head", "m.tok.weight:96x4 out.weight:128x4", "m.tok.weight:96x4", "", "head_left_behind(out.weight)");
    row("a classifier", "m.tok.weight:96x4 out.weight:10x4", "m.tok.weight:96x4", "", "");
    row("a prompt", "m.a.weight prompt_encoder.default.embedding.weight", "m.a.weight", "",
        "left_behind(prompt_encoder.default.embedding.weight)");
    row("dropped on purpose", "a.weight a.gain", "a.weight", R"({"rule": "drop", "keys": "gain"})", "");
    row("a module inside a layer", "h.0.q.weight h.0.q_norm.weight", "h.0.q.weight", "",
        "left_behind(h.0.q_norm.weight)");
    row("a whole layer", "h.0.weight h.1.weight", "h.0.weight", "", "left_behind(h.1.weight)");
    row("a part of its own", "net.g.weight net.d.weight", "net.g.weight", "", "");
    row("a buffer that is not learnt", "e.weight e.position_ids", "e.weight", "", "");
    row("a trained copy", "h.original_module.weight h.modules_to_save.default.weight", "h.weight",
        R"({"rule": "map", "from": "original_module", "to": ""})", "left_behind(h.modules_to_save.default.weight)");
    row("a head of any name", "wte.weight:9x4 unembedder.weight:9x4", "wte.weight:9x4", "",
        "head_left_behind(unembedder.weight)");
    row("a tied head", "wte.weight:9x4 output.weight=wte.weight", "wte.weight:9x4", "", "");
    row("a guess", "a.w b.w", "", R"({"rule": "drop", "keys": "a", "note": "UNCERTAIN: so"})", "guessed_rule()");
    row("a change that finds nothing", "a.w", "", R"({"rule": "swap-halves", "keys": "b"})", "rule()");
    row("a drop that finds nothing", "a.w", "", R"({"rule": "drop", "keys": "b"})", "");
    row("a gain that is dropped", "c.weight_g c.weight_v", "", R"({"rule": "drop", "keys": "weight_g"})",
        "companion(c.weight_v)");
    row("rearranged values", "a.weight:3x4", "a.weight:4x3", R"({"rule": "transpose", "keys": "a"})",
        "names_only(a.weight)");
}

void VerdictTest::doubts()
{
    QFETCH(QString, checkpoint);
    QFETCH(QString, model);
    QFETCH(QString, rules);
    const Plan plan = planOf(checkpoint, model, rules);
    QTEST(openDoubts(plan), "doubts");
    QCOMPARE(verdictAsItStands(plan, acceptingAll(plan)).standing(), Standing::Clear);
}

void VerdictTest::companionsAreNotLeftBehind_data()
{
    for (const char* column : {"checkpoint", "weight", "named"}) {
        QTest::addColumn<QString>(column);
    }
    QTest::newRow("LoHa") << "p.weight p.hada_w1_a p.hada_w1_b" << "p.weight" << "2 LoHa tensors";
    QTest::newRow("torchtune's DoRA") << "p.weight p.lora_a.weight p.lora_b.weight p.magnitude" << "p.weight"
                                      << "p.lora_a.weight";
    QTest::newRow("any child of PEFT's wrapper") << "p.base_layer.weight p.novel.default" << "p.base_layer.weight"
                                                 << "p.novel.default";
    QTest::newRow("weight norm") << "p.weight_g p.weight_v" << "p.weight_v" << "p.weight_g";
    QTest::newRow("the same, parametrized") << "p.parametrizations.weight.original0 p.parametrizations.weight.original1"
                                            << "p.parametrizations.weight.original1" << "original0";
    QTest::newRow("spectral norm") << "p.weight_orig p.weight_u p.weight_v" << "p.weight_orig" << "2 spectral norm";
    QTest::newRow("pruning") << "p.weight_orig p.weight_mask" << "p.weight_orig" << "p.weight_mask";
}

void VerdictTest::companionsAreNotLeftBehind()
{
    QFETCH(QString, checkpoint);
    QFETCH(QString, weight);
    QFETCH(QString, named);
    const Verdict verdict = verdictOn(planOf(checkpoint + " x.weight", weight + " x.weight"), {});
    QVERIFY(verdict.blocker);
    QVERIFY2(QString(verdict.blocker->what()).contains(named), verdict.blocker->what());
    // With their weight, they may stay behind.
    QCOMPARE(verdictOn(planOf(checkpoint + " x.weight", "x.weight"), {}).standing(), Standing::Clear);
}

void VerdictTest::strictRefusesUntilADecisionClosesTheDoubt()
{
    const Plan plan = planOf("a.weight a.gain", "a.weight");
    QVERIFY(selectTensors(plan, {}).warnings.at(0).ends_with("a.gain"));
    VERIFY_ERROR(ErrorKind::Refused, "left_behind", selectTensors(plan, {.strict = true}));
    QVERIFY(selectTensors(plan, {.strict = true, .decisions = acceptingAll(plan)}).warnings.empty());
    VERIFY_ERROR(ErrorKind::BadArgument, "left_behind", verdictOn(plan, {}).doubt("rotary"));
}

void VerdictTest::aDecisionLapsesWithItsKeysOrTheirRules()
{
    const QString swap = R"({"rule": "swap-halves", "keys": "a"})";
    const Decisions decisions = acceptingAll(planOf("a.w:4 b.w:4", "", swap));
    QCOMPARE(decisions.size(), size_t{1});
    QCOMPARE(openDoubts(planOf("b.w:4 a.w:4", "", swap), decisions), "");
    QCOMPARE(openDoubts(planOf("a.w:4 b.w:4", "", R"({"rule": "swap-halves", "keys": "a", "note": "so"})"), decisions),
             "");
    for (const Plan& changed : {planOf("a.w:6 b.w:4", "", swap), planOf("a.w:4 a.x:4 b.w:4", "", swap),
                                planOf("a.w:4 b.w:4", "", swap + "," + swap)}) {
        const Verdict verdict = verdictAsItStands(changed, decisions);
        QCOMPARE(verdict.standing(), Standing::Doubtful);
        QCOMPARE(verdict.lapsed, decisions);
    }
}

void VerdictTest::decisionsAreKeptInTheRulesFile()
{
    const Plan plan = planOf("a.w:4", "", R"({"rule": "swap-halves", "keys": "a"})");
    const DecidedRules file{plan.rules, acceptingAll(plan)};
    QVERIFY(readDecidedRules(*memorySource("rules.json", decidedRulesText(file))) == file);
    // Before there were decisions, a file could have any field of this name.
    const auto own = memorySource("rules.json", R"({"version": 1, "rules": [], "decisions": ["ask", {"about": 1}]})");
    QVERIFY(readDecidedRules(*own).decisions.empty());
}

void VerdictTest::evidenceIsOnlyWhatWasCompared()
{
    QCOMPARE(verdictOn(planOf("a b:3", "a b c"), {}).evidence,
             (std::vector{Evidence::Names, Evidence::None, Evidence::None}));
    QCOMPARE(verdictOn(planOf("a", ""), {}).evidence, std::vector{Evidence::None});
}

void VerdictTest::anAnswerTakesThePlaceOfTheGuess()
{
    const Plan plan = planOf("embed.weight:10x4", "embed.weight:12x4");
    const AnsweredGuess guessed = guessWithAnswers(plan, {});
    const AnsweredGuess answered = guessWithAnswers(plan, {{guessed.choices.at(0).id, 1}});
    QVERIFY(answered.guess.rules.at(0).action != guessed.guess.rules.at(0).action);
    QCOMPARE(openDoubts(makePlan(plan.checkpoint, plan.model, guessed.guess.rules)), "guessed_rule()");
    QCOMPARE(openDoubts(makePlan(plan.checkpoint, plan.model, answered.guess.rules)), "");
    VERIFY_ERROR(ErrorKind::BadArgument, "The questions are vocabulary", guessWithAnswers(plan, {{"rotary", 0}}));
    VERIFY_ERROR(ErrorKind::BadArgument, "answers", guessWithAnswers(plan, {{"vocabulary", 9}}));
}

TEST_SUITE(VerdictTest)
#include "verdict_test.moc"
