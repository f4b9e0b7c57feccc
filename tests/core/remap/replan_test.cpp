#include "core/remap/lean_plan.h"
#include "core/remap/replan.h"
#include "core/remap/report.h"
#include "tests/support/support.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

using namespace ckptscope;
using namespace ckptscope::test;

/// A lean plan, and an edit that redoes only some keys, give just what makePlan does.
class ReplanTest : public QObject {
    Q_OBJECT

private slots:
    void anyRunOfEditsGivesTheSamePlan();
    void untouchedKeysAreNotMadeAgain();
};

namespace {

QString everythingIn(const Plan& plan)
{
    std::string text;
    const auto chainOf = [&plan](const StagePtr& stage) {
        return stage ? chainLines(plan, *stage) : std::vector<std::string>();
    };
    for (const Target& each : plan.targets) {
        text += fmt::format("{} {} {} {} {} {} {} {}\n", each.key, namesOf(each.status).id,
                            fmt::ptr(each.expected.get()), fmt::ptr(each.tensor.get()), each.sources, each.rules,
                            each.reason, chainOf(lastStageOf(plan, each)));
    }
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        const SourceFate& each = plan.sources[source];
        text +=
            fmt::format("{} {} {} {} {} {} {}\n", namesOf(each.status).id, each.targets, each.finalKey.value_or("-"),
                        each.rules, each.dropped, each.reason, chainOf(lastStageOfSource(plan, source)));
    }
    for (const RuleOutcome& outcome : plan.outcomes) {
        text += fmt::format("{} {}", outcome.hits, outcome.problem);
    }
    for (const Status status : allStatuses) {
        text += fmt::format("\n{} {}", plan.keys[status], plan.parameters[status]);
    }
    return QString::fromStdString(text);
}

/// More layers than a rule keeps examples, since those keys have a stage for each rule.
Plan startingPlan(const QString& rules)
{
    std::vector<int> numbers(70);
    std::iota(numbers.begin(), numbers.end(), 0);
    return planOf(layers("net.b.#.q:3 net.b.#.k:3 net.b.#.n:4", numbers) + " net.e:5 net.h=net.e",
                  layers("m.l.#.q:3 m.l.#.key:3 m.l.#.n:4", numbers) + " m.e:5 h=m.e", rules);
}

} // namespace

void ReplanTest::anyRunOfEditsGivesTheSamePlan()
{
    const Rules choices =
        rulesOf(R"({"rule": "map", "from": "^net", "to": "m"}, {"rule": "map", "from": "b", "to": "l"},
        {"rule": "map", "from": "k", "to": "key"}, {"rule": "map", "from": "^m.h", "to": "h"}, {"rule": "map", "from": "65.n", "to": "65.q"},
        {"rule": "map", "from": "l.{i:50-69}.q", "to": "l.{i-60}.z"}, {"rule": "map", "from": "{i:66-67}.n", "to": "{i+1}.n"},
        {"rule": "map", "from": "61.q", "to": "61.key"}, {"rule": "drop", "keys": "q"}, {"rule": "drop", "keys": "b.68"},
        {"rule": "drop", "keys": "61.key"}, {"rule": "keep", "keys": "n"}, {"rule": "keep", "keys": "l.69"}, {"rule": "copy", "from": "m.e", "to": "h"})");
    std::mt19937 random(17);
    for (int run = 0; run < 40; ++run) {
        Plan plan =
            startingPlan(R"({"rule": "map", "from": "^net", "to": "m"}, {"rule": "map", "from": "b", "to": "l"})");
        for (int edit = 0; edit < 12; ++edit) {
            Rules rules = plan.rules;
            const auto place = rules.begin() + static_cast<ptrdiff_t>(random() % (rules.size() + 1));
            const Rule& other = choices[random() % choices.size()];
            if (const auto kind = place == rules.end() ? 0 : random() % 4; kind == 0) {
                rules.insert(place, other);
            } else if (kind == 1) {
                rules.erase(place);
            } else {
                *place = kind == 2 ? other : Rule{place->action, !place->enabled};
            }
            const QString wanted = everythingIn(makePlan(plan.checkpoint, plan.model, rules));
            QCOMPARE(everythingIn(makeLeanPlan(plan.checkpoint, plan.model, rules)).split('\n'), wanted.split('\n'));
            plan = ReusablePlan(plan).with(rules);
            QCOMPARE(everythingIn(plan).split('\n'), wanted.split('\n'));
        }
    }
}

void ReplanTest::untouchedKeysAreNotMadeAgain()
{
    Plan plan = startingPlan(R"({"rule": "map", "from": "^net.b", "to": "m.l"})");
    const StagePtr before = plan.targets.at(180).stage; // a key that is redone loses its stage
    Rules rules = plan.rules;
    rules.push_back({MapRule{"k", "key"}});
    plan = ReusablePlan(plan).with(rules);
    QCOMPARE(plan.keys[Status::Matched], 210);
    QVERIFY(before && plan.targets[180].stage == before);
}

TEST_SUITE(ReplanTest)
#include "replan_test.moc"
