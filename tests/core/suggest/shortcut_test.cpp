#include "core/suggest/answers.h"
#include "core/suggest/sample/shortcut.h"
#include "tests/support/support.h"

#include <numeric>

using namespace ckptscope;
using namespace ckptscope::test;

/// The truth is what the same plan gives key by key.
class ShortcutTest : public QObject {
    Q_OBJECT

private slots:
    void saysWhatEveryKeyWould_data();
    void saysWhatEveryKeyWould();
    void declinesWhereMembersDiffer_data();
    void declinesWhereMembersDiffer();
    void samplesWeightsThatHaveLeftTheTree();
    void aSampleKnowsRulesThatSingleOutAMember();
};

namespace {

constexpr auto plainExpert = "up.weight:6x4 down.weight:4x6";

/// Two layers, each with these keys in every expert.
QString mixtureOf(const QString& expert, int experts = 20)
{
    std::vector<int> numbers(experts);
    std::iota(numbers.begin(), numbers.end(), 0);
    const QString all = layers("l.@.experts.#." + QString(expert).replace(' ', " l.@.experts.#."), numbers);
    return "embed.weight:10x4 " +
           layers("l.#.attn.q_proj.weight:8x4 l.#.attn.k_proj.weight:8x4 " + QString(all).replace('@', '#')) +
           " head.weight:3x4";
}

QString spelledOut(const Diagnosis& diagnosis)
{
    QString text;
    QDebug out(&text);
    const auto addRules = [&out](const Rules& rules, const Effect& effect) {
        std::ranges::for_each(rules, [&out](const Rule& rule) { out << describe(rule).c_str(); });
        out << describe(effect).c_str();
    };
    for (Finding finding : diagnosis.findings) {
        std::ranges::sort(finding.pairs);
        out << finding.identity().c_str() << headingOf(finding).c_str() << finding.why.c_str()
            << finding.checkpointKeys.c_str() << static_cast<int>(finding.confidence) << finding.targets
            << finding.sources << finding.pairs;
        std::ranges::for_each(finding.fixes, [&](const Fix& fix) { addRules(fix.rules, fix.effect); });
    }
    if (diagnosis.allCertain) {
        addRules(diagnosis.allCertain->rules, diagnosis.allCertain->effect);
    }
    return text;
}

std::optional<Diagnosis> explainedQuickly(const Plan& plan)
{
    return suggest::Shortcut(plan).explanations([](const Plan& sample) { return explainKeyByKey(sample); });
}

} // namespace

void ShortcutTest::saysWhatEveryKeyWould_data()
{
    QTest::addColumn<QString>("checkpoint");
    QTest::addColumn<QString>("rules");
    const QString model = mixtureOf(plainExpert);
    const QString numbered = mixtureOf("w1.weight:6x4 w2.weight:4x6");
    QTest::newRow("renamed") << mixtureOf("up_proj.weight:6x4 down_proj.weight:4x6") << "";
    QTest::newRow("partly mapped") << numbered << R"({"rule": "map", "from": "w2", "to": "down"})";
    QTest::newRow("two certain fixes") << mixtureOf("up.weight:4x6 down.weight:4x6").replace("head", "module.head")
                                       << "";
    QTest::newRow("a rule with a number") << QString(model).replace("l.1.attn", "l.1.attention") << "";
    QTest::newRow("a question on keys that match") << QString(model).replace("q_proj", "wq").replace("k_proj", "wk")
                                                   << R"-({"rule": "map", "from": "w(q|k)", "to": "(q|k)_proj"})-";
}

void ShortcutTest::saysWhatEveryKeyWould()
{
    QFETCH(QString, checkpoint);
    QFETCH(QString, rules);
    const Plan plan = planOf(checkpoint, mixtureOf(plainExpert), rules);
    const auto explanations = explainedQuickly(plan);
    const auto questions = suggest::Shortcut(plan).questions(askKeyByKey);
    QVERIFY(explanations && questions);
    QVERIFY(explanations->findings.size() + questions->size() > 0);
    QCOMPARE(spelledOut(*explanations), spelledOut(explainKeyByKey(plan)));
    QCOMPARE(spelledOut({*questions}), spelledOut({askKeyByKey(plan)}));
}

void ShortcutTest::declinesWhereMembersDiffer_data()
{
    QTest::addColumn<QString>("checkpoint");
    QTest::addColumn<QString>("rules");
    const QString expert = "up_proj.weight:6x4 down_proj.weight:4x6";
    const auto changed = [&](const QString& to) {
        return mixtureOf(expert).replace("l.1.experts.17.up_proj.weight:6x4 ", to);
    };
    QTest::newRow("another shape") << changed("l.1.experts.17.up_proj.weight:7x4 ") << "";
    QTest::newRow("another name") << changed("l.1.experts.17.gate_proj.weight:6x4 ") << "";
    QTest::newRow("a key less") << changed("") << "";
    QTest::newRow("a tie") << changed("l.1.experts.17.up_proj.weight=l.1.experts.16.up_proj.weight ") << "";
    QTest::newRow("more members") << mixtureOf(expert, 21) << "";
    QTest::newRow("members without partners") << mixtureOf("a.weight:9x5 b.weight:5x7") << "";
    QTest::newRow("a rule for one member") << mixtureOf(expert) << R"({"rule": "drop", "keys": "experts.17"})";
    QTest::newRow("a rule that reorders them")
        << mixtureOf(expert) << R"({"rule": "map", "from": "experts.{i}", "to": "experts.{19-i}"})";
}

void ShortcutTest::declinesWhereMembersDiffer()
{
    QFETCH(QString, checkpoint);
    QFETCH(QString, rules);
    QVERIFY(!explainedQuickly(planOf(checkpoint, mixtureOf(plainExpert), rules)));
}

void ShortcutTest::samplesWeightsThatHaveLeftTheTree()
{
    const Plan plan = planOf(mixtureOf("w1.weight:6x4 w2.weight:4x6"), mixtureOf(plainExpert));
    const auto taken = [](const CheckpointPtr& side) { return Checkpoint::taking(side->contents(), std::nullopt); };
    const Plan lean = makePlan(taken(plan.checkpoint), taken(plan.model), {});
    QVERIFY(lean.checkpoint->contents().lacksWeights);
    const auto quick = explainedQuickly(lean);
    QVERIFY(quick);
    QCOMPARE(spelledOut(*quick), spelledOut(explainKeyByKey(plan)));
}

void ShortcutTest::aSampleKnowsRulesThatSingleOutAMember()
{
    const Plan plan = planOf(mixtureOf(plainExpert), mixtureOf(plainExpert));
    const auto sources = suggest::LongLists::of(*plan.checkpoint);
    const auto targets = suggest::LongLists::of(*plan.model);
    const suggest::Sample sample(plan, sources.value(), targets.value(), 5);
    QVERIFY(sample.isFaithful());
    QVERIFY(sample.staysFaithful(rulesOf(R"({"rule": "drop", "keys": "^l.1"})")));
    QVERIFY(!sample.staysFaithful(rulesOf(R"({"rule": "drop", "keys": "17.up"})")));
}

TEST_SUITE(ShortcutTest)
#include "shortcut_test.moc"
