#include "core/remap/rule_json.h"
#include "core/remap/rules/kinds.h"
#include "core/remap/rules/transform.h"
#include "core/tensor/pieces.h"
#include "core/tensor/transforms.h"
#include "core/translate/python_function.h"
#include "tests/support/support.h"

#include <fmt/format.h>

using namespace ckptscope;
using namespace ckptscope::test;

/// A kind of rule that is all in this file, as "Adding a rule" in docs/architecture.md describes.
class CustomRuleTest : public QObject {
    Q_OBJECT

private slots:
    void itsFieldsAreParsedAndWritten();
    void itChangesTensorsAndKeepsTies();
    void itBecomesPython();
    void everyFieldHasItsOwnMember();
};

namespace {

struct Roll {
    int64_t rows = 1;
};

void rollTensor(const Roll& roll, apply::MatchedTensor& tensor)
{
    const int64_t front = tensor.shape()[tensor.dim(0)] - roll.rows;
    if (front <= 0) {
        unfit("it has too few rows");
    }
    const auto perform = [rows = roll.rows, front](const std::vector<Tensor>& inputs) {
        return concatenated({sliced(inputs[0], 0, front, rows), sliced(inputs[0], 0, 0, front)}, 0);
    };
    tensor.change(op::Custom{{tensor.shape()}, {fmt::format("$0.roll({}, 0)", roll.rows)}, perform});
}

Rule rollRule(const std::string& fields)
{
    using namespace apply;
    static const RuleKind kind = transformKind({
        .name = "roll",
        .summary = "move the last rows to the front",
        .menuText = "Roll…",
        .blank = customRule<Roll>(),
        .fields = {field(&Roll::rows, {"rows", Type::Whole, "&Rows", "1"})},
        .describe = [](const Roll& roll) { return fmt::format(" by {}", roll.rows); },
        .check = [](const Roll& roll) { require(roll.rows > 0, "the rows must be positive"); },
        .change = rollTensor,
    });
    return parseRuleOfKind(kind, parseJson(R"({"rule": "roll", )" + fields + "}", {}));
}

Plan rolledPlan()
{
    const Tensor tied = floatTensor({1, 2, 3}, {3});
    const CheckpointPtr checkpoint = checkpointWith({{"a", tied}, {"b", tied}, {"c", floatTensor({1, 2, 3}, {3})}});
    return makePlan(checkpoint, nullptr,
                    {rollRule(R"json("keys": "(a|b)")json"), rollRule(R"("keys": "c", "rows": 2)")});
}

} // namespace

void CustomRuleTest::itsFieldsAreParsedAndWritten()
{
    const Rule rule = rollRule(R"("keys": "a", "rows": 2, "note": "why")");
    QCOMPARE(inlineJson(ruleJson(rule)), R"({"rule": "roll", "keys": "a", "rows": 2, "note": "why"})");
    QCOMPARE(inlineJson(ruleJson(rollRule(R"("keys": "a", "rows": 1)"))), R"({"rule": "roll", "keys": "a"})");
    QCOMPARE(describe(rule), "a by 2");
    QVERIFY(rule == rollRule(R"("keys": "a", "rows": 2, "note": "why")"));
    QVERIFY(rule != rollRule(R"("keys": "a", "rows": 3, "note": "why")"));
    VERIFY_ERROR(ErrorKind::BadRules, "must be positive", rollRule(R"("keys": "a", "rows": 0)"));
    VERIFY_ERROR(ErrorKind::BadRules, "whole number", rollRule(R"("keys": "a", "rows": "2")"));
    VERIFY_ERROR(ErrorKind::BadRules, "unknown field", rollRule(R"("keys": "a", "row": 2)"));
    VERIFY_ERROR(ErrorKind::BadRules, "needs \"keys\"", rollRule(R"("rows": 2)"));
}

void CustomRuleTest::itChangesTensorsAndKeepsTies()
{
    const Plan plan = rolledPlan();
    QCOMPARE(floatsOf(*plan.targets[0].tensor), (std::vector<float>{3, 1, 2}));
    QCOMPARE(plan.targets[1].tensor, plan.targets[0].tensor);
    QCOMPARE(floatsOf(*plan.targets[2].tensor), (std::vector<float>{2, 3, 1}));
    const Plan unfit = makePlan(plan.checkpoint, nullptr, {rollRule(R"("keys": "c", "rows": 3)")});
    QCOMPARE(unfit.targets[2].status, Status::Unreadable);
}

void CustomRuleTest::itBecomesPython()
{
    const QString code = QString::fromStdString(pythonFunction(rolledPlan()));
    QVERIFY2(code.contains(R"(out["c"] = src["c"].roll(2, 0))"), qPrintable(code));
}

void CustomRuleTest::everyFieldHasItsOwnMember()
{
    using Type = FieldSpec::Type;
    const std::map<Type, Json> samples{{Type::Text, "a"},
                                       {Type::OptionalText, "a"},
                                       {Type::TextList, Json::array({"a", "b"})},
                                       {Type::Whole, 7},
                                       {Type::Wholes, Json::array({3, 4})},
                                       {Type::Real, 2.5},
                                       {Type::Reals, Json::array({0.5, -2.5})},
                                       {Type::Flag, true},
                                       {Type::Choice, false},
                                       {Type::OptionalChoice, 2},
                                       {Type::Folder, "/a"},
                                       {Type::Pairs, Json::array({Json::array({"a", "b"})})},
                                       {Type::NumbersByName, Json{{"a", 2.5}}}};
    for (const RuleKind& kind : ruleKinds()) {
        QCOMPARE(&kindOf(blankRule(kind)), &kind);
        // One at a time, which shows a field that is bound to its neighbour's member.
        for (const FieldSpec& changed : kind.fields) {
            Rule rule = blankRule(kind);
            changed.set(rule.action, samples.at(changed.type));
            for (const FieldSpec& field : kind.fields) {
                QCOMPARE(inlineJson(field.get(rule.action)),
                         inlineJson(&field == &changed ? samples.at(field.type) : field.get(kind.blank)));
            }
        }
    }
}

TEST_SUITE(CustomRuleTest)
#include "custom_rule_test.moc"
