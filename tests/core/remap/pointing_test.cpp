#include "core/remap/pointing/pointing.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;

class PointingTest : public QObject {
    Q_OBJECT

private slots:
    void generalRule_data();
    void generalRule();
    void itNarrowsToAScopeAndAKey();
    void itBuildsOnEarlierRulesInEitherOrder();
    void twoDragsSwapKeysThatBothMatch();
    void aCorrectionDoesNotDependOnTheSlip();
    void anExcludedTargetIsNoFix();
    void aDropGoesByTheCheckpointsOwnNames();
};

namespace {

Pointee pointee(const Checkpoint& side, const std::string& path)
{
    return {path, std::ranges::count(side.weights(), path, &NamedTensor::key) > 0};
}

std::vector<Proposal> propose(const Plan& plan, const std::string& from, const std::string& to)
{
    return proposeMappings(plan, {pointee(*plan.checkpoint, from), pointee(*plan.model, to)});
}

Plan with(const Plan& plan, const Proposal& proposal)
{
    Rules rules = plan.rules;
    rules.push_back({proposal.rule});
    return makePlan(plan.checkpoint, plan.model, rules);
}

} // namespace

void PointingTest::generalRule_data()
{
    for (const char* column : {"checkpoint", "model", "from", "to", "rule"}) {
        QTest::addColumn<QString>(column);
    }
    const auto row = [](const char* name, const char* checkpoint, const char* model, const char* from, const char* to,
                        const char* rule) { QTest::newRow(name) << checkpoint << model << from << to << rule; };
    row("one layer stands for all", "h.0.attn.w h.1.attn.w", "h.0.sa.w h.1.sa.w", "h.1.attn", "h.1.sa",
        "map attn → sa");
    row("one norm stands for all", "ln.gamma h.0.ln.gamma", "ln.weight h.0.ln.weight", "ln.gamma", "ln.weight",
        "map gamma → weight");
    row("but not for a real gamma", "ln.gamma s.gamma", "ln.weight s.gamma", "ln.gamma", "ln.weight",
        "map ln.gamma → ln.weight");
    row("a wrapper goes", "module.a.w module.b.w", "a.w b.w", "module.a", "a", "map module → (nothing)");
    row("a prefix comes", "h.0.w wte.w", "t.h.0.w t.wte.w", "h", "t.h", "map ^ → t");
    row("but not where it breaks", "h.0.w head.w", "t.h.0.w head.w", "h", "t.h", "map h → t.h");
    row("a segment comes mid-key", "q.w k.w", "q.base.w k.w", "q.w", "q.base.w", "map q → q.base");
    row("a position is not a layer", "h.0.m.0.w h.1.m.0.w", "h.0.m.fc.w h.1.m.fc.w", "h.0.m.0", "h.0.m.fc",
        "map m.0 → m.fc");
    row("an index moves with its scope", "b.0.a.w b.1.a.w", "l.0.s.w l.1.s.w", "b.0.a", "l.0.s",
        "map b.{i}.a → l.{i}.s");
    row("a number in a name", "h0.w h1.w", "l.0.w l.1.w", "h1", "l.1", "map h{i} → l.{i}");
    row("fc1 says nothing of fc2", "fc1.w fc2.w", "w1.w w2.w", "fc1.w", "w1.w", "map fc1 → w1");
    row("a source in use is copied", "e.w", "e.w head.w", "e.w", "head.w", "copy e → head");
    row("a fed target is replaced", "a.w ema.w", "a.w", "ema.w", "a.w", "map ema → a, replacing");
    row("a key meets a scope", "fc.w", "head.w head.b", "fc.w", "head", "map fc → head");
    row("odd characters stay text", "a*.w ab.w", "(x).w", "a*.w", "(x).w", R"(map a\* → \(x\))");
}

void PointingTest::generalRule()
{
    QFETCH(QString, checkpoint);
    QFETCH(QString, model);
    QFETCH(QString, from);
    QFETCH(QString, to);
    const Plan plan = makePlan(checkpointOf(checkpoint.toStdString()), checkpointOf(model.toStdString()), {});
    const Rule rule{propose(plan, from.toStdString(), to.toStdString()).at(0).rule};
    QTEST(QString::fromStdString(std::string(kindName(rule)) + " " + describe(rule)), "rule");
}

void PointingTest::itNarrowsToAScopeAndAKey()
{
    const Plan plan =
        makePlan(checkpointOf("h.0.a.w h.0.a.b h.1.a.w h.1.a.b"), checkpointOf("h.0.s.w h.0.s.b h.1.s.w h.1.s.b"), {});
    std::vector<int64_t> fixed;
    for (const Proposal& proposal : propose(plan, "h.0.a.w", "h.0.s.w")) {
        fixed.push_back(proposal.effect.fixed);
        QCOMPARE(with(plan, proposal).keys[Status::Matched], proposal.effect.fixed);
    }
    QCOMPARE(fixed, (std::vector<int64_t>{4, 2, 1}));
}

void PointingTest::itBuildsOnEarlierRulesInEitherOrder()
{
    const Plan start =
        makePlan(checkpointOf("enc.0.ln.gamma enc.1.ln.gamma"), checkpointOf("audio.0.ln.w audio.1.ln.w"), {});
    const Plan outer = with(start, propose(start, "enc", "audio").at(0));
    QCOMPARE(with(outer, propose(outer, "enc.0.ln.gamma", "audio.0.ln.w").at(0)).keys.problems(), 0);

    const Plan inner =
        makePlan(start.checkpoint, start.model, rulesOf(R"({"rule": "map", "from": "gamma", "to": "w"})"));
    QCOMPARE(with(inner, propose(inner, "enc.0.ln", "audio.0.ln").at(0)).keys.problems(), 0);
}

void PointingTest::twoDragsSwapKeysThatBothMatch()
{
    Plan plan = makePlan(checkpointOf("w1.w w3.w"), checkpointOf("w1.w w3.w"), {});
    QVERIFY(propose(plan, "w1.w", "w1.w").empty());
    const Proposal first = propose(plan, "w1.w", "w3.w").at(0);
    QCOMPARE(describe(first.effect), "fixes nothing, replaces 1 that matched, breaks none");
    plan = with(plan, first);
    QCOMPARE(textOf(with(plan, propose(plan, "w3.w", "w1.w").at(0))), "w1.w<-w3.w w3.w<-w1.w");
}

void PointingTest::aCorrectionDoesNotDependOnTheSlip()
{
    const Plan start = makePlan(checkpointOf("q.w k.w"), checkpointOf("query.w key.w"), {});
    const Plan slip = with(start, propose(start, "q.w", "key.w").at(0));
    Rules rules = with(slip, propose(slip, "q.w", "query.w").at(0)).rules;
    std::get<MapRule>(rules[0].action).from = "k";
    QCOMPARE(textOf(makePlan(start.checkpoint, start.model, rules)), "query.w<-q.w key.w<-k.w");
}

void PointingTest::anExcludedTargetIsNoFix()
{
    const Plan plan =
        makePlan(checkpointOf("a.w a.b"), checkpointOf("z.w z.b"), rulesOf(R"({"rule": "keep", "keys": "z"})"));
    QCOMPARE(describe(propose(plan, "a", "z").at(0).effect),
             "fixes nothing, reaches 2 excluded keys that will not load, breaks none");
    QVERIFY(propose(plan, "a.w", "z").empty());
}

void PointingTest::aDropGoesByTheCheckpointsOwnNames()
{
    const Rules renamed = rulesOf(R"({"rule": "map", "from": "h", "to": "l"})");
    const auto checkpoint = checkpointOf("h.0.mask h.1.mask h.1.w");
    QCOMPARE(textOf(makePlan(checkpoint, nullptr, withDrop(renamed, {"h.0.mask", true}, true))),
             "l.1.w<-h.1.w -h.0.mask -h.1.mask");
}

TEST_SUITE(PointingTest)
#include "pointing_test.moc"
