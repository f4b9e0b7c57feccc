// concat and stack. Parts that they cannot join keep their names, so the key that they should feed shows as missing.

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remap/apply/bench.h"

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

Item joined(const JoinRule& rule, const std::string& key, Parts& parts, Bench& bench)
{
    const std::vector<const Item*> inputs = inOrder(rule, parts);
    const size_t rank = inputs[0]->tensor->shape().size();
    return bench.derived(inputs, key,
                         rule.stack ? Operation(op::Stack{dimensionOf(rule.dim, rank + 1)})
                                    : Operation(op::Concat{dimensionOf(rule.dim, rank), rule.groups}));
}

} // namespace

void run(const JoinRule& rule, Bench& bench)
{
    std::vector<Item>& items = bench.items();
    std::map<std::string, Parts, decltype(&naturalLess)> groups(naturalLess);
    for (size_t i = 0; i < rule.from.size(); ++i) {
        const auto pattern = compilePattern(rule.syntax, rule.from[i], rule.to);
        for (const Item& item : items) {
            if (auto key = bench.newKey(*pattern, item.key)) {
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
            Item result = joined(rule, key, parts, bench);
            const auto count = result.stage->inputs.size();
            first = first.value_or(std::pair(key, count));
            if (const auto& [firstKey, firstCount] = *first; count != firstCount) {
                bench.report(fmt::format("it makes '{}' of {} parts but '{}' of {}", firstKey, firstCount, key, count));
            }
            results.emplace(parts[0][0], std::move(result));
            for (const auto& ofPattern : parts) {
                for (const Item* part : ofPattern) {
                    used[part - items.data()] = true;
                }
            }
        } catch (const Error& error) {
            bench.report(fmt::format("it cannot make '{}': {}", key, error.cause()));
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

} // namespace ckptscope::apply
