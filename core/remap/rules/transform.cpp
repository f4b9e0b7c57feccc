#include "core/remap/rules/transform.h"

#include "core/io/error.h"

#include <fmt/format.h>

namespace ckptscope::apply {
namespace {

void changeEachMatch(const TransformKind& kind, const Rule::Action& action, WorkingSet& working)
{
    const TransformRule& rule = fieldsOf<TransformRule>(action);
    const auto pattern = working.pattern(rule.syntax, rule.keys);
    bool matched = false;
    for (Item& item : working.items()) {
        if (!pattern->matches(item.key)) {
            continue;
        }
        matched = true;
        try {
            MatchedTensor tensor(item, working);
            kind.change(action, tensor);
        } catch (const Error& error) {
            working.makeUnreadable(item, error.cause());
        }
    }
    if (matched && working.outcome().hits == 0) {
        working.report("it changes none of the keys that it matches");
    }
}

} // namespace

Tensor MatchedTensor::inModel(std::string_view wanted) const
{
    Tensor expected = m_working.expected(key());
    if (!expected) {
        unfit(m_working.modelKeys() ? fmt::format("the model gives no {} for this name; rename it first", wanted)
                                    : fmt::format("there is no model to take the {} from", wanted));
    }
    return expected;
}

void MatchedTensor::change(const Operation& operation, const Tensor& fromModel)
{
    if (fromModel) {
        const Item second = externalItem(Stage::Kind::Model, key(), fromModel);
        m_item = m_working.derived({&m_item, &second}, key(), operation);
    } else {
        m_item = m_working.derived({&m_item}, key(), operation);
    }
}

RuleKind transformKind(TransformKind own)
{
    const auto shared = std::make_shared<const TransformKind>(std::move(own));
    RuleKind kind{shared->name, shared->summary, shared->help, shared->menuText, shared->blank, shared->fields};
    kind.fields.insert(kind.fields.begin(), {keysField(&TransformRule::keys), syntaxField(&TransformRule::syntax)});
    kind.describe = [shared](const Rule::Action& action) {
        const TransformRule& rule = fieldsOf<TransformRule>(action);
        return patternText(rule.keys, rule.syntax) + shared->describe(action);
    };
    kind.check = [shared](const Rule::Action& action) {
        const TransformRule& rule = fieldsOf<TransformRule>(action);
        compilePattern(rule.syntax, rule.keys);
        if (shared->check) {
            shared->check(action);
        }
    };
    kind.run = [shared](const Rule::Action& action, WorkingSet& working) { changeEachMatch(*shared, action, working); };
    return kind;
}

} // namespace ckptscope::apply
