// concat and stack. Parts that they cannot join keep their names, so the key that they should feed shows as missing.

#include "core/io/error.h"
#include "core/remap/rules/parts.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::apply {
namespace {

/// The items that go to one key, for each of the rule's patterns.
using Parts = std::vector<std::vector<const Item*>>;

/// Whether `next` is `key` with one number raised by one.
bool follows(std::string_view key, std::string_view next)
{
    constexpr std::string_view digits = "0123456789";
    const size_t difference = std::ranges::mismatch(key, next).in1 - key.begin();
    const size_t start = key.substr(0, difference).find_last_not_of(digits) + 1;
    const auto cut = [&](std::string_view text) {
        const size_t end = std::min(text.find_first_not_of(digits, start), text.size());
        return std::pair(parseNatural(text.substr(start, end - start)), text.substr(end));
    };
    const auto [number, rest] = cut(key);
    const auto [nextNumber, nextRest] = cut(next);
    return number && nextNumber && *nextNumber - 1 == *number && rest == nextRest;
}

std::vector<const Item*> inOrder(const JoinRule& rule, Parts& parts)
{
    std::vector<const Item*> ordered;
    for (size_t i = 0; i < parts.size(); ++i) {
        if (parts[i].empty()) {
            unfit(fmt::format("there is no '{}' for it", rule.from[i]));
        }
        std::ranges::stable_sort(parts[i], naturalLess, &Item::key);
        const auto gap = std::ranges::adjacent_find(
            parts[i], [](const Item* item, const Item* next) { return !follows(item->key, next->key); });
        if (gap != parts[i].end()) {
            unfit(fmt::format("'{}' is not the next in number after '{}'", gap[1]->key, gap[0]->key));
        }
        std::ranges::copy(parts[i], std::back_inserter(ordered));
    }
    return ordered;
}

Item joined(const JoinRule& rule, const std::string& key, Parts& parts, WorkingSet& working)
{
    const std::vector<const Item*> inputs = inOrder(rule, parts);
    const size_t rank = inputs[0]->tensor->shape().size();
    if (rule.stack) {
        return working.derived(inputs, key, op::Stack{dimensionOf(rule.dim, rank + 1)});
    }
    const size_t dim = dimensionOf(rule.dim, rank);
    Shape sizes;
    std::ranges::transform(inputs, std::back_inserter(sizes), [dim](const Item* part) {
        return dim < part->tensor->shape().size() ? part->tensor->shape()[dim] : 0;
    });
    const int64_t groups = groupsOf(sizes, rule.groups, rule.headSize, configuredHeads(rule.fromConfig, key, working));
    return working.derived(inputs, key, op::Concat{dim, groups});
}

void runJoin(const JoinRule& rule, WorkingSet& working)
{
    std::vector<Item>& items = working.items();
    std::map<std::string, Parts, decltype(&naturalLess)> groups(naturalLess);
    for (size_t i = 0; i < rule.from.size(); ++i) {
        const auto pattern = working.pattern(rule.syntax, rule.from[i], rule.to);
        for (const Item& item : items) {
            if (auto key = working.newKey(*pattern, item.key)) {
                groups.try_emplace(std::move(*key), rule.from.size()).first->second[i].push_back(&item);
            }
        }
    }

    // The result stands where its first part stood.
    std::unordered_multimap<const Item*, Item> results;
    std::optional<std::pair<std::string, size_t>> first;
    std::vector<bool> used(items.size());
    for (auto& [key, parts] : groups) {
        try {
            Item result = joined(rule, key, parts, working);
            const auto count = result.stage->inputs.size();
            first = first.value_or(std::pair(key, count));
            if (const auto& [firstKey, firstCount] = *first; count != firstCount) {
                working.report(
                    fmt::format("it makes '{}' of {} parts but '{}' of {}", firstKey, firstCount, key, count));
            }
            results.emplace(parts[0][0], std::move(result));
            for (const auto& ofPattern : parts) {
                for (const Item* part : ofPattern) {
                    used[part - items.data()] = true;
                }
            }
        } catch (const Error& error) {
            working.report(fmt::format("it cannot make '{}': {}", key, error.cause()));
        }
    }
    std::vector<Item> next;
    for (size_t i = 0; i < items.size(); ++i) {
        for (auto [result, end] = results.equal_range(&items[i]); result != end; ++result) {
            next.push_back(std::move(result->second));
        }
        if (!used[i]) {
            next.push_back(std::move(items[i]));
        }
    }
    items = std::move(next);
}

void checkJoin(const JoinRule& join)
{
    require(!join.from.empty(), "it needs the parts to join");
    for (const std::string& part : join.from) {
        compilePattern(join.syntax, part, join.to);
    }
    checkGrouping(join.groups, join.headSize);
}

std::string describeJoin(const JoinRule& join)
{
    return patternText(alternativesText(join.from), join.syntax) + " → " + join.to + alongText(join.dim, join.groups) +
           partsText({}, join.headSize, join.fromConfig);
}

} // namespace

RuleKind stackKind()
{
    return {
        .name = "stack",
        .summary = "join parts along a new dimension",
        .help =
            "One part with an index that the new name leaves out, as in experts.{e}.w1, stands for all its numbers.",
        .blank = JoinRule{.stack = true},
        .fields = {field(&JoinRule::from, {"from", Type::TextList, "&Parts, in order", {}, Completion::Checkpoint}),
                   field(&JoinRule::to, {"to", Type::Text, "&Become", {}, Completion::Model}),
                   syntaxField(&JoinRule::syntax), dimField(&JoinRule::dim)},
        .describe = describeJoin,
        .check = checkJoin,
        .run = runJoin,
    };
}

RuleKind concatKind()
{
    RuleKind kind = stackKind();
    kind.name = "concat";
    kind.summary = "join parts into one tensor";
    kind.help = groupsHelp;
    kind.blank = JoinRule();
    kind.fields.insert(kind.fields.end(), {groupsField(&JoinRule::groups), groupSizeField(&JoinRule::headSize),
                                           fromConfigField(&JoinRule::fromConfig)});
    return kind;
}

} // namespace ckptscope::apply
