#include "core/export/selection.h"
#include "core/remap/pointing/regrouping.h"
#include "core/remap/report.h"
#include "core/remap/rules_file.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;

class TensorRulesTest : public QObject {
    Q_OBJECT

private slots:
    void outcomes_data();
    void outcomes();
    void partsJoinInTheOrderOfTheirNumbers();
    void tiedTensorsStayTied();
    void aTransformThatCannotApplyStopsTheExport();
    void theChainNamesEveryRule();
    void everyKindIsWrittenAsItIsRead();
    void badRulesAreRefused_data();
    void badRulesAreRefused();
    void pointingAtGroups_data();
    void pointingAtGroups();
    void aTransformCoversEveryLayerAndTheBias();
};

namespace {

std::vector<Pointee> pointees(const QString& paths)
{
    std::vector<Pointee> rows;
    for (const QString& path : paths.split(' ')) {
        rows.push_back({path.toStdString(), path.endsWith("weight") || path.endsWith("_all")});
    }
    return rows;
}

} // namespace

void TensorRulesTest::outcomes_data()
{
    QTest::addColumn<QString>("checkpoint");
    QTest::addColumn<QString>("model");
    QTest::addColumn<QString>("rules");
    QTest::addColumn<QString>("result");
    QTest::addColumn<QString>("problem");
    const auto row = [](const char* name, const char* checkpoint, const char* model, const char* rules,
                        const char* result, const char* problem = "") {
        QTest::newRow(name) << checkpoint << model << rules << result << problem;
    };
    const char* split = R"({"rule": "split", "from": "qkv", "to": ["q", "k"]})";
    row("sizes from the model", "qkv.w:6x2 qkv.b:6", "q.w:4x2 k.w:2x2 q.b:4 k.b:2", split,
        "q.w<-qkv.w k.w<-qkv.w q.b<-qkv.b k.b<-qkv.b");
    row("equal without a model", "qkv:6", "", split, "q<-qkv k<-qkv");
    row("sizes that do not add up", "qkv:6", "q:4 k:4", split, "q:missing k:missing +qkv", "4 + 4, do not add up to 6");
    row("a part with no place", "qkv:6", "q:3", split, "q<-qkv", "it makes 'k', which the model has no key for");
    row("groups that do not divide", "qkv:6", "", R"({"rule": "split", "from": "qkv", "to": ["q", "k"], "groups": 2})",
        "qkv", "do not divide into 2 groups");
    row("unstack by number", "w:3x2", "e.1 e.2 e.3", R"({"rule": "unstack", "from": "w", "to": "e.{n+1}"})",
        "e.1<-w e.2<-w e.3<-w");
    row("unstack by name", "w:3x2", "", R"({"rule": "unstack", "from": "w", "to": ["a", "b"]})", "w",
        "has 3 parts, and the rule names 2");
    const char* concat = R"({"rule": "concat", "from": ["b", "a"], "to": "ba"})";
    row("concat in the rule's order", "a.w b.w", "ba.w:4", concat, "ba.w<-b.w<-a.w");
    row("a part is absent", "a.w b.w a.x", "", concat, "ba.w<-b.w<-a.w a.x", "cannot make 'ba.x': there is no 'b'");
    row("parts that do not fit", "a:2x3 b:2x4", "", concat, "a b", "differ in more than dimension 0");
    const char* stack = R"({"rule": "stack", "from": "e.{n}", "to": "e"})";
    row("a gap in a stack", "e.0 e.1 e.3", "e:3x2", stack, "e:missing +e.0 +e.1 +e.3",
        "'e.3' is not the next in number after 'e.1'");
    row("a stack that lacks its first", "a.e.0 a.e.1 a.e.2 b.e.1 b.e.2", "", stack,
        "a.e<-a.e.0<-a.e.1<-a.e.2 b.e<-b.e.1<-b.e.2", "of 3 parts but 'b.e' of 2");
    row("transpose leaves a bias", "c.w:2x3 c.b:3", "c.w:3x2 c.b:3", R"({"rule": "transpose", "keys": "c"})",
        "c.w c.b");
    row("reshape with -1", "c:4x6", "c:2x12", R"({"rule": "reshape", "keys": "c", "shape": [2, -1]})", "c");
    row("reshape with no model", "c:4x6", "", R"({"rule": "reshape", "keys": "c"})", "c:unreadable",
        "there is no model");
    row("trim", "c:4x6", "c:3x6", R"({"rule": "resize", "keys": "c"})", "c");
    row("pad with what", "c:4x6", "c:5x6", R"({"rule": "resize", "keys": "c"})", "c:unreadable",
        "what fills the new rows");
    row("nothing to resize", "c:4", "c:4", R"({"rule": "resize", "keys": "c"})", "c", "changes none");
    row("odd heads", "q:6", "q:6", R"({"rule": "rope-permute", "keys": "q", "to": "halves", "heads": 2})",
        "q:unreadable", "odd size 3");
    row("a conflict", "a b", "b", R"({"rule": "map", "from": "a", "to": "b"})", "b<-a<-b:conflict",
        "'a' and 'b' both land on 'b'");
    const char* lora = R"({"rule": "merge-lora", "alpha": 2})";
    row("torchtune's spelling", "q.weight:4x3 q.lora_a.weight:1x3 q.lora_b.weight:4x1", "", lora,
        "q.weight<-q.weight<-q.lora_a.weight<-q.lora_b.weight");
    row("half a pair", "q.weight:4x3 q.lora_A:1x3", "", lora, "q.weight q.lora_A", "lacks the other half");
    row("no base", "q.lora_A:1x3 q.lora_B:4x1", "", lora, "q.lora_A q.lora_B", "there is no 'q.weight'");
    row("no float8", "q.weight", "", R"({"rule": "dequantize"})", "q.weight", "no quantized weight");
}

void TensorRulesTest::outcomes()
{
    QFETCH(QString, checkpoint);
    QFETCH(QString, model);
    QFETCH(QString, rules);
    QFETCH(QString, problem);
    const Plan plan = planOf(checkpoint, model, rules);
    QTEST(textOf(plan), "result");
    const QString said = QString::fromStdString(ruleProblem(plan, 0));
    QVERIFY2(said.contains(problem) && said.isEmpty() == problem.isEmpty(), qPrintable(said));
}

void TensorRulesTest::partsJoinInTheOrderOfTheirNumbers()
{
    const Plan plan = planOf(
        "e.10.a:1 e.8.a:1 e.9.a:1 e.9.b:1 e.10.b:1 e.8.b:1", "ab:3x2",
        R"j({"rule": "stack", "from": "e.{n}.(a|b)", "to": "(a|b)"}, {"rule": "concat", "from": ["a", "b"], "to": "ab", "dim": -1})j");
    QCOMPARE(floatsOf(*plan.targets[0].tensor), (std::vector<float>{1, 5, 2, 3, 0, 4}));
}

void TensorRulesTest::tiedTensorsStayTied()
{
    const Plan plan =
        planOf("embed:2x1 head=embed", "embed:3x1 head=embed", R"({"rule": "resize", "keys": "*", "fill": "model"})");
    QCOMPARE(plan.targets[0].tensor, plan.targets[1].tensor);
    QCOMPARE(floatsOf(*plan.targets[0].tensor), (std::vector<float>{0, 0, 100}));
}

void TensorRulesTest::aTransformThatCannotApplyStopsTheExport()
{
    VERIFY_ERROR(ErrorKind::Refused, "rule 1 cannot apply",
                 selectTensors(planOf("q:6 k:4", "q:6 k:4",
                                      R"({"rule": "rope-permute", "keys": "*", "to": "pairs", "head_size": 4})"),
                               {.allowPartial = true}));
    // The pair was made for the weight as saved.
    VERIFY_ERROR(ErrorKind::Refused, "move this rule above it",
                 selectTensors(planOf("q.weight:4x4 q.lora_A:1x4 q.lora_B:4x1", "",
                                      R"({"rule": "transpose", "keys": "weight"}, {"rule": "merge-lora", "alpha": 1})"),
                               {}));
    VERIFY_ERROR(ErrorKind::Refused, "/no/adapter",
                 selectTensors(planOf("q", "", R"({"rule": "merge-lora", "adapter": "/no/adapter"})"), {}));
}

void TensorRulesTest::theChainNamesEveryRule()
{
    const Plan plan = planOf("a.x:4x3", "b.k:3x2", R"({"rule": "map", "from": "a", "to": "b"},
        {"rule": "split", "from": "x", "to": ["q", "k"]}, {"rule": "transpose", "keys": "k"})");
    QCOMPARE(chainLines(plan, *plan.targets[0].stage),
             (std::vector<std::string>{"a.x  4×3", "↓ rule 1: map a → b", "b.x  4×3", "↓ rule 2: split x → (q|k)",
                                       "b.k  2×3", "↓ rule 3: transpose k", "b.k  3×2"}));
}

void TensorRulesTest::everyKindIsWrittenAsItIsRead()
{
    const std::string text = R"({
  "version": 1,
  "rules": [
    {"rule": "split", "from": "a", "to": ["b", "c"], "dim": -1, "sizes": [4, 2], "groups": 2},
    {"rule": "unstack", "from": "a", "to": "a.{n}", "dim": 1},
    {"rule": "concat", "from": ["a", "b"], "to": "c", "syntax": "prefix", "groups": 2},
    {"rule": "stack", "from": "a.{n}", "to": "a"},
    {"rule": "transpose", "keys": "a", "dims": [1, 2]},
    {"rule": "transpose", "keys": "a", "order": [2, 0, 1]},
    {"rule": "reshape", "keys": "a", "shape": []},
    {"rule": "swap-halves", "keys": "a", "dim": 1, "enabled": false},
    {"rule": "rope-permute", "keys": "a", "to": "pairs", "head_size": 64},
    {"rule": "resize", "keys": "a", "size": 9, "fill": "mean"},
    {"rule": "merge-lora", "adapter": "runs/adapter"},
    {"rule": "merge-lora", "alpha": 0.5, "alpha_pattern": {"q": 4.0}, "rslora": true, "fan_in_fan_out": true, "name": "b"},
    {"rule": "dequantize", "block": [128, 64]}
  ]
}
)";
    const Rules rules = readRules(*memorySource("/port/rules.json", text));
    QCOMPARE(rulesText(rules, "/port"), text);
    QVERIFY(QString::fromStdString(rulesText(rules, "/elsewhere")).contains(R"("/port/runs/adapter")"));
}

void TensorRulesTest::badRulesAreRefused_data()
{
    QTest::addColumn<QString>("rule");
    QTest::addColumn<QString>("words");
    QTest::newRow("one part") << R"({"rule": "split", "from": "a", "to": "b"})" << "two or more";
    QTest::newRow("sizes") << R"({"rule": "split", "from": "a", "to": ["b", "c"], "sizes": [1]})"
                           << "one positive size for each";
    QTest::newRow("no counter") << R"({"rule": "unstack", "from": "a.{i}", "to": "b.{i}"})" << "a new index";
    QTest::newRow("groups of a stack") << R"({"rule": "stack", "from": "a", "to": "b", "groups": 2})"
                                       << "unknown field";
    QTest::newRow("order") << R"({"rule": "transpose", "keys": "a", "order": [1, 1]})" << "each dimension once";
    QTest::newRow("direction") << R"({"rule": "rope-permute", "keys": "a", "heads": 2})" << R"("halves" or "pairs")";
    QTest::newRow("fraction") << R"({"rule": "resize", "keys": "a", "size": 2.5})" << "a whole number";
    QTest::newRow("alpha") << R"({"rule": "merge-lora"})" << "alpha";
}

void TensorRulesTest::badRulesAreRefused()
{
    QFETCH(QString, rule);
    QFETCH(QString, words);
    VERIFY_ERROR(ErrorKind::BadRules, words, rulesOf(rule.toStdString()));
}

void TensorRulesTest::pointingAtGroups_data()
{
    QTest::addColumn<QString>("checkpoint");
    QTest::addColumn<QString>("model");
    QTest::addColumn<QString>("sources");
    QTest::addColumn<QString>("targets");
    QTest::addColumn<QString>("rules");
    const QString fused = layers("l.#.qkv.weight:6x3 l.#.qkv.bias:6");
    const QString apart = layers("l.#.q.weight:4x3 l.#.q.bias:4 l.#.k.weight:2x3 l.#.k.bias:2");
    QTest::newRow("split takes the bias along")
        << fused << apart << "l.1.qkv.weight" << "l.1.q.weight l.1.k.weight"
        << R"({"rule": "split", "from": "qkv", "to": ["q", "k"], "sizes": [4, 2]})";
    QTest::newRow("concat in the order picked")
        << apart << fused << "l.0.k l.0.q" << "l.0.qkv" << R"({"rule": "concat", "from": ["k", "q"], "to": "qkv"})";
    QTest::newRow("layers of two widths keep no sizes")
        << "a.0.x.weight:4x3 a.1.x.weight:8x3" << "a.0.q.weight:2x3 a.0.k.weight:2x3 a.1.q.weight:4x3 a.1.k.weight:4x3"
        << "a.0.x.weight" << "a.0.q.weight a.0.k.weight" << R"({"rule": "split", "from": "x", "to": ["q", "k"]})";
    QTest::newRow("columns") << "x.weight:3x4 x.bias:4" << "q.weight:3x2 q.bias:2 k.weight:3x2 k.bias:2" << "x" << "q k"
                             << R"({"rule": "split", "from": "x", "to": ["q", "k"], "dim": -1, "sizes": [2, 2]})";
    const QString experts = layers("l.#.e.0.w1.weight:4x3 l.#.e.1.w1.weight:4x3 l.#.e.2.w1.weight:4x3");
    const QString stacked = layers("l.#.e.w_all:3x4x3");
    QTest::newRow("one expert stands for all") << experts << stacked << "l.0.e.0.w1.weight" << "l.0.e.w_all"
                                               << R"({"rule": "stack", "from": "{e}.w1.weight", "to": "w_all"})";
    QTest::newRow("unstack") << stacked << experts << "l.1.e.w_all" << "l.1.e.1.w1.weight l.1.e.2.w1.weight"
                             << R"({"rule": "unstack", "from": "w_all", "to": "{e}.w1.weight"})";
    QTest::newRow("stack and concat")
        << experts + " " + QString(experts).replace("w1", "w3") << layers("l.#.e.w_all:3x8x3")
        << "l.0.e.0.w1.weight l.0.e.0.w3.weight" << "l.0.e.w_all"
        << R"({"rule": "concat", "from": ["{e}.w1.weight", "{e}.w3.weight"], "to": "w_all.{e}"}, {"rule": "stack", "from": "w_all.{e}", "to": "w_all"})";
}

void TensorRulesTest::pointingAtGroups()
{
    QFETCH(QString, checkpoint);
    QFETCH(QString, model);
    QFETCH(QString, sources);
    QFETCH(QString, targets);
    QFETCH(QString, rules);
    const auto proposal = proposeRegrouping(planOf(checkpoint, model, ""), pointees(sources), pointees(targets));
    QVERIFY(proposal);
    QCOMPARE(QString::fromStdString(rulesText(proposal->rules)),
             QString::fromStdString(rulesText(rulesOf(rules.toStdString()))));
    QCOMPARE(planOf(checkpoint, model, rules).keys.problems(), 0);
}

void TensorRulesTest::aTransformCoversEveryLayerAndTheBias()
{
    const Plan plan =
        planOf("l.0.attn.proj.weight:2x2 l.1.attn.proj.weight:2x2 l.0.mlp.proj.weight:2x4 head.weight:4x2 head.bias:4",
               "head.weight:5x2 head.bias:5", "");
    QCOMPARE(proposeTransform(plan, "l.1.attn.proj.weight", Transpose{}).keys, "attn.proj.weight$");
    QCOMPARE(proposeTransform(plan, "head.weight", Resize{}).keys, "head");
}

TEST_SUITE(TensorRulesTest)
#include "tensor_rules_test.moc"
