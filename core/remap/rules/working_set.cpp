#include "core/remap/rules/working_set.h"

#include "core/formats/config_file.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/parallel.h"
#include "core/remap/pattern/last_numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ckptscope::apply {

StagePtr chained(Stage stage)
{
    for (const StagePtr& input : stage.inputs) {
        stage.depth = std::max(stage.depth, input->depth + 1);
    }
    if (stage.depth > limits::rulesInTurn) {
        throw Error(
            ErrorKind::BadRules, {},
            fmt::format("past a safety limit: more than {} rules act on '{}' in turn", limits::rulesInTurn, stage.key),
            "Remove the rules that undo each other");
    }
    return std::make_shared<Stage>(std::move(stage));
}

StagePtr stageOf(const Item& item)
{
    return item.stage ? item.stage : std::make_shared<Stage>(Stage{Stage::Kind::Checkpoint, item.key, item.tensor});
}

WorkingSet::WorkingSet(const std::vector<NamedTensor>& weights, const std::vector<NamedTensor>* modelKeys,
                       RuleContext context)
    : m_weights(weights), m_modelKeys(modelKeys), m_context(context)
{
    m_results.items = originals();
    m_results.removals.resize(weights.size());
    m_results.folded.resize(weights.size());
    m_results.keptBy.resize(modelKeys ? modelKeys->size() : 0);
}

void WorkingSet::begin(size_t rule)
{
    m_rule = rule;
    m_results.outcomes.resize(rule + 1);
    m_made.clear();
}

RuleResults WorkingSet::finish()
{
    return std::move(m_results);
}

std::unordered_multimap<std::string_view, const Item*> WorkingSet::itemsByKey() const
{
    std::unordered_multimap<std::string_view, const Item*> byKey;
    for (const Item& item : m_results.items) {
        byKey.emplace(item.key, &item);
    }
    return byKey;
}

std::vector<Item> WorkingSet::originals() const
{
    std::vector<Item> items(m_weights.size());
    parallelForMany(items.size(),
                    [&](size_t index) { items[index] = {m_weights[index].key, m_weights[index].tensor, {index}}; });
    return items;
}

Tensor WorkingSet::expected(std::string_view key)
{
    if (m_expected.empty() && m_modelKeys) {
        for (const NamedTensor& weight : *m_modelKeys) {
            m_expected.emplace(weight.key, weight.tensor);
        }
    }
    const auto found = m_expected.find(key);
    return found != m_expected.end() && found->second->hasShape() ? found->second : nullptr;
}

std::optional<HeadCounts> WorkingSet::headsAt(std::string_view key)
{
    return m_architectures.headsAt(key);
}

void WorkingSet::setContext(const RuleContext& context)
{
    if (std::exchange(m_context, context).checkpoint != context.checkpoint) {
        m_architectures = {context.model, context.checkpoint};
    }
}

const Node& WorkingSet::config() const
{
    static const Node none;
    return m_context.checkpoint ? configOf(m_context.checkpoint->contents()) : none;
}

Shape WorkingSet::float8Block() const
{
    return m_context.checkpoint ? Architecture(*m_context.checkpoint).float8Block() : Shape();
}

std::unique_ptr<const Pattern> WorkingSet::pattern(Syntax syntax, const std::string& from, const std::string& to) const
{
    return patternAmong(m_results.items, syntax, from, to);
}

std::unique_ptr<const NumberingPattern> WorkingSet::numberingPattern(const std::string& from,
                                                                     const std::string& to) const
{
    return countsFromEnd(from + to) ? compileCountingPattern(from, to, true, lastNumbersOf(m_results.items))
                                    : compileNumberingPattern(from, to);
}

std::optional<std::string> WorkingSet::newKey(const Pattern& pattern, const std::string& key)
{
    return rewritten(pattern, key, outcome());
}

std::optional<std::string> rewritten(const Pattern& pattern, const std::string& key, RuleOutcome& outcome)
{
    std::string why;
    try {
        auto result = pattern.rewrite(key);
        if (!result || (!result->empty() && limits::admitKey(*result))) {
            return result;
        }
        why = result->empty() ? "nothing would be left of it" : "the name would pass the safety limit on keys";
    } catch (const Error& error) {
        why = error.cause();
    }
    if (outcome.problem.empty()) {
        outcome.problem = fmt::format("it cannot rename '{}': {}", key, why);
    }
    return std::nullopt;
}

Item WorkingSet::renamed(Item item, std::string key, bool isCopy)
{
    item.stage = chained({Stage::Kind::Rule, key, item.tensor, m_rule, nullptr, {stageOf(item)}});
    item.key = std::move(key);
    item.isCopy = item.isCopy || isCopy;
    if (item.rules.empty() || item.rules.back() != m_rule) {
        item.rules.push_back(m_rule);
        count(item.stage);
    }
    return item;
}

Item WorkingSet::derived(const std::vector<const Item*>& inputs, std::string key, const Operation& operation)
{
    Item item{.key = std::move(key), .rules = {m_rule}, .isCopy = true};
    std::vector<Tensor> tensors;
    std::vector<const Recipe*> identities;
    std::vector<StagePtr> stages;
    for (const Item* input : inputs) {
        identities.push_back(tensors.emplace_back(input->tensor).get());
        stages.push_back(stageOf(*input));
        std::ranges::copy_if(input->sources, std::back_inserter(item.sources),
                             [&item](size_t source) { return std::ranges::count(item.sources, source) == 0; });
        std::ranges::copy(input->rules, std::back_inserter(item.rules));
        item.isCopy = item.isCopy && (input->isCopy || input->sources.empty());
    }
    std::ranges::sort(item.rules);
    item.rules.erase(std::ranges::unique(item.rules).begin(), item.rules.end());

    Tensor& made = m_made[{std::move(identities), operation}];
    item.tensor = made = made ? made : perform(operation, tensors);
    item.stage = chained(
        {Stage::Kind::Rule, item.key, item.tensor, m_rule, std::make_shared<Operation>(operation), std::move(stages)});
    if (inputs[0]->rules.empty() || inputs[0]->rules.back() != m_rule) {
        count(item.stage);
    } else { // a rule that renamed it first has counted it
        std::ranges::replace(outcome().examples, inputs[0]->stage, item.stage);
    }
    return item;
}

void WorkingSet::makeUnreadable(Item& item, const std::string& why)
{
    report(fmt::format("it cannot apply to '{}': {}", item.key, why));
    if (item.tensor->presence() != Presence::Unreadable) {
        item.stage = stageOf(item);
        item.tensor = absentTensor(item.tensor->dtype(), item.tensor->shape(), Presence::Unreadable,
                                   fmt::format("rule {} cannot apply: {}", m_rule + 1, why));
        item.rules.push_back(m_rule);
    }
}

void WorkingSet::report(std::string problem)
{
    if (outcome().problem.empty()) {
        outcome().problem = std::move(problem);
    }
}

void WorkingSet::block(std::string problem)
{
    if (!std::exchange(outcome().blocksExport, true)) {
        outcome().problem = std::move(problem);
    }
}

void WorkingSet::add(Item item)
{
    count(stageOf(item));
    items().push_back(std::move(item));
}

void WorkingSet::keep(size_t modelKey)
{
    const auto& [key, tensor] = (*m_modelKeys)[modelKey];
    m_results.keptBy[modelKey] = m_results.keptBy[modelKey].value_or(m_rule);
    count(externalItem(Stage::Kind::Model, key, tensor).stage);
}

void WorkingSet::noteFolded(const Item& item)
{
    for (const size_t source : item.sources) {
        m_results.folded[source] = true;
    }
}

void WorkingSet::noteRemoval(const Item& item, bool dropped)
{
    for (const size_t source : item.sources) {
        m_results.removals[source] = Removal{m_rule, dropped};
    }
}

void WorkingSet::noteOverridden(const Item& item, size_t sourceRule)
{
    for (const size_t source : item.sources) {
        m_results.removals[source] = Removal{sourceRule, true};
    }
}

void WorkingSet::consume(const std::unordered_set<const Item*>& used, const std::unordered_set<const Item*>& unneeded)
{
    std::vector<Item> rest;
    for (Item& item : items()) {
        if (unneeded.contains(&item)) {
            noteRemoval(item, true);
        } else if (!used.contains(&item)) {
            rest.push_back(std::move(item));
        }
    }
    items() = std::move(rest);
}

void WorkingSet::drop(const Pattern& pattern)
{
    std::unordered_set<const Item*> matching;
    for (const Item& item : items()) {
        if (pattern.matches(item.key)) {
            matching.insert(&item);
            count(stageOf(item));
        }
    }
    consume({}, matching);
}

void WorkingSet::displaceOthers()
{
    const auto isFresh = [this](const Item& item) { return !item.rules.empty() && item.rules.back() == m_rule; };
    std::unordered_set<std::string> filled;
    for (const Item& item : items()) {
        if (isFresh(item)) {
            filled.insert(item.key);
        }
    }
    std::erase_if(items(), [&](const Item& item) {
        const bool goes = !isFresh(item) && filled.contains(item.key);
        if (goes) {
            noteRemoval(item, false);
        }
        return goes;
    });
}

void WorkingSet::count(const StagePtr& example)
{
    ++outcome().hits;
    if (outcome().examples.size() < mostExamples) {
        outcome().examples.push_back(example);
    }
}

const Stage* lastRearrangement(const Item& item)
{
    for (const Stage* stage = item.stage.get(); stage && !stage->inputs.empty(); stage = stage->inputs[0].get()) {
        if (stage->operation && schemeOf(*stage->operation).empty()) {
            return stage;
        }
    }
    return nullptr;
}

Item externalItem(Stage::Kind kind, const std::string& key, const Tensor& tensor)
{
    return {.key = key, .tensor = tensor, .stage = std::make_shared<Stage>(Stage{kind, key, tensor})};
}

} // namespace ckptscope::apply
