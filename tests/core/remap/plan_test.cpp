#include "core/remap/report.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;

class PlanTest : public QObject {
    Q_OBJECT

private slots:
    void aChainShowsEachOfSeveralMaps();
    void outcome_data();
    void outcome();
    void theShareCountsATiedTensorOnce();
    void rulesThatDoNothingAreNoted();
};

void PlanTest::outcome_data()
{
    for (const char* column : {"checkpoint", "model", "rules", "plan"}) {
        QTest::addColumn<QString>(column);
    }
    const auto row = [](const char* name, const char* checkpoint, const char* model, const char* rules,
                        const char* plan) { QTest::newRow(name) << checkpoint << model << rules << plan; };
    row("the four classes stay apart", "a b:3 c", "a b d", "", "a b:shape_mismatch d:missing +c");
    row("nothing is stripped", "module.a", "a", "", "a:missing +module.a");
    row("a vector of one loads into a scalar", "n:1 m:", "n: m:1", "", "n m:shape_mismatch");
    row("extra state is left out", "a a._extra_state", "a b._extra_state", "", "a");
    row("rules chain", "a.w", "c.w",
        R"({"rule": "map", "from": "a", "to": "b"}, {"rule": "map", "from": "b", "to": "c"})", "c.w<-a.w");
    row("a rule can be off", "a", "b", R"({"rule": "map", "from": "a", "to": "b", "enabled": false})", "b:missing +a");
    row("a copy leaves its source", "a", "a b", R"({"rule": "copy", "from": "a", "to": "b"})", "a b<-a");
    row("two on one key conflict", "a b", "b", R"({"rule": "map", "from": "a", "to": "b"})", "b<-a<-b:conflict");
    row("unless the rule replaces", "a b", "b", R"({"rule": "map", "from": "a", "to": "b", "replace": true})",
        "b<-a +b");
    row("a rule conflicts with itself", "a c", "b", R"j({"rule": "map", "from": "(a|c)", "to": "b", "replace": true})j",
        "b<-a<-c:conflict");
    row("one rule can swap", "a b", "a b", R"j({"rule": "map", "from": "(a|b)", "to": "(b|a)"})j", "a<-b b<-a");
    row("drop", "a b", "a b", R"({"rule": "drop", "keys": "b"})", "a b:missing -b");
    row("keep", "a b:3", "a b c", R"j({"rule": "keep", "keys": "(b|c)"})j", "a b:excluded c:excluded");
    row("a negative index moves nothing", "h.0 h.1", "l.0", R"({"rule": "map", "from": "h.{i}", "to": "l.{i-1}"})",
        "l.0<-h.1 +h.0");
    row("scope-map pairs never chain", "module.enc.x", "speech.x",
        R"({"rule": "scope-map", "pairs": [["enc.", "speech."], ["module.", ""]]})", "speech.x:missing +module.enc.x");
    row("without a model", "a.w b.w c", "",
        R"({"rule": "copy", "from": "a", "to": "z"}, {"rule": "drop", "keys": "c"})", "a.w z.w<-a.w b.w -c");
    row("scope-map without a model", "module.e.x module.y y", "",
        R"({"rule": "scope-map", "pairs": [["module.e.", "s."], ["module.", ""]]})", "s.x<-module.e.x y<-module.y +y");
    row("a key that the file spells twice", "a a", "", "", "a<-a<-a:conflict");
}

void PlanTest::outcome()
{
    QFETCH(QString, checkpoint);
    QFETCH(QString, model);
    QFETCH(QString, rules);
    QTEST(textOf(planOf(checkpoint, model, rules)), "plan");
}

void PlanTest::theShareCountsATiedTensorOnce()
{
    const Plan plan = planOf("embed:6", "head:6 embed=head new:2");
    QCOMPARE(plan.loadedShare(), 0.75);
    QCOMPARE(shareText(0.99999), ">99.9%");
}

void PlanTest::rulesThatDoNothingAreNoted()
{
    const Plan plan =
        planOf("a.w a.b", "x", R"({"rule": "map", "from": "a", "to": "c"}, {"rule": "drop", "keys": "a"})");
    QCOMPARE(plan.outcomes[0].hits, 2);
    QCOMPARE(notesOn(plan), std::vector<std::string>{"Rule 2 (drop a): it matches nothing"});
}

void PlanTest::aChainShowsEachOfSeveralMaps()
{
    // Past the keys that serve as examples, one stage stands for all the maps.
    std::vector<int> numbers(100);
    std::iota(numbers.begin(), numbers.end(), 0);
    const Plan plan = planOf(layers("a.#.w", numbers), "", R"({"rule": "map", "from": "a", "to": "b"},
        {"rule": "map", "from": "absent", "to": "x"}, {"rule": "map", "from": "b", "to": "off", "enabled": false},
        {"rule": "map", "from": "w", "to": "v"})");
    QCOMPARE(chainLines(plan, *plan.targets.back().stage),
             (std::vector<std::string>{"a.99.w  2", "↓ rule 1: map a → b", "b.99.w  2", "↓ rule 4: map w → v",
                                       "b.99.v  2"}));
}

TEST_SUITE(PlanTest)
#include "plan_test.moc"
