#include "core/remap/rule_runner.h"

#include "core/io/error.h"
#include "core/remap/funasr.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace ckptscope {
namespace {

/// Copies of copies double with every rule.
constexpr size_t maxItems = 20'000'000;

class Runner {
public:
    Runner(const std::vector<NamedTensor>& weights, const std::vector<NamedTensor>* modelKeys)
        : m_weights(weights), m_modelKeys(modelKeys), m_items(originals())
    {
        m_results.removals.resize(weights.size());
        m_results.keptBy.resize(modelKeys ? modelKeys->size() : 0);
    }

    RuleResults run(const Rules& rules)
    {
        m_results.outcomes.resize(rules.size());
        for (m_rule = 0; m_rule < rules.size(); ++m_rule) {
            if (rules[m_rule].enabled) {
                std::visit([this](const auto& action) { apply(action); }, rules[m_rule].action);
            }
            if (m_items.size() > maxItems) {
                throw Error(ErrorKind::BadRules, {},
                            fmt::format("rule {} makes more than {} keys", m_rule + 1, maxItems));
            }
        }
        m_results.items = std::move(m_items);
        return std::move(m_results);
    }

private:
    void apply(const MapRule& rule)
    {
        const auto pattern = compilePattern(rule.syntax, rule.from, rule.to);
        if (rule.original) {
            for (const Item& item : originals()) {
                if (auto key = newKey(*pattern, item.key)) {
                    m_items.push_back(moved(item, std::move(*key), true));
                }
            }
        } else {
            std::vector<Item> next;
            next.reserve(m_items.size());
            for (Item& item : m_items) {
                auto key = newKey(*pattern, item.key);
                if (!key || *key == item.key) {
                    next.push_back(std::move(item));
                    continue;
                }
                if (rule.copy) {
                    next.push_back(item);
                }
                next.push_back(moved(std::move(item), std::move(*key), rule.copy));
            }
            m_items = std::move(next);
        }
        if (rule.replace) {
            displaceOthers();
        }
    }

    void apply(const DropRule& rule)
    {
        const auto pattern = compilePattern(rule.syntax, rule.keys);
        outcome().hits = remove([&](const Item& item) { return pattern->matches(item.key); }, true);
    }

    void apply(const KeepRule& rule)
    {
        const auto pattern = compilePattern(rule.syntax, rule.keys);
        if (!m_modelKeys) {
            outcome().problem = "it names model keys, and there is no model";
        }
        for (size_t i = 0; i < m_results.keptBy.size(); ++i) {
            if (pattern->matches((*m_modelKeys)[i].key)) {
                m_results.keptBy[i] = m_results.keptBy[i].value_or(m_rule);
                ++outcome().hits;
            }
        }
    }

    void apply(const ScopeMapRule& rule)
    {
        if (m_modelKeys) {
            pullIntoModel(rule);
        } else {
            pushThroughPairs(rule);
        }
        displaceOthers();
    }

    /// FunASR works from each model key back: the last pair whose source exists wins, pairs never chain,
    /// and a source stays available under its own name.
    void pullIntoModel(const ScopeMapRule& rule)
    {
        std::unordered_multimap<std::string_view, const Item*> byKey;
        for (const Item& item : m_items) {
            byKey.emplace(item.key, &item);
        }
        std::vector<Item> pulled;
        for (const NamedTensor& wanted : *m_modelKeys) {
            std::string source = wanted.key;
            for (const auto& [from, to] : rule.pairs) {
                if (wanted.key.starts_with(to) && byKey.contains(from + wanted.key.substr(to.size()))) {
                    source = from + wanted.key.substr(to.size());
                }
            }
            for (auto [each, end] = byKey.equal_range(source); source != wanted.key && each != end; ++each) {
                pulled.push_back(moved(*each->second, wanted.key, true));
            }
        }
        std::ranges::move(pulled, std::back_inserter(m_items));
    }

    /// With no model to work back from, each pair renames what it matches. The final `module.` pair is a
    /// fallback, so it takes only what no other pair took.
    void pushThroughPairs(const ScopeMapRule& rule)
    {
        struct Landing {
            size_t pair;
            std::string key;
        };
        std::vector<std::vector<Landing>> landings(m_items.size());
        std::unordered_map<std::string, size_t> winningPair;
        for (size_t pair = 0; pair < rule.pairs.size(); ++pair) {
            const auto& [from, to] = rule.pairs[pair];
            const bool isFallback = pair + 1 == rule.pairs.size() && isModuleFallback(rule.pairs[pair]);
            for (size_t i = 0; i < m_items.size(); ++i) {
                if (m_items[i].key.starts_with(from) && (!isFallback || landings[i].empty())) {
                    landings[i].push_back({pair, to + m_items[i].key.substr(from.size())});
                    winningPair[landings[i].back().key] = pair;
                }
            }
        }
        std::vector<Item> next;
        for (size_t i = 0; i < m_items.size(); ++i) {
            for (const auto& [pair, key] : landings[i]) {
                if (winningPair[key] == pair) {
                    next.push_back(moved(m_items[i], key, false));
                } else {
                    noteRemoval(m_items[i], false);
                }
            }
            if (landings[i].empty()) {
                next.push_back(std::move(m_items[i]));
            }
        }
        m_items = std::move(next);
    }

    std::optional<std::string> newKey(const Pattern& pattern, const std::string& key)
    {
        std::string why = "nothing would be left of it";
        try {
            if (auto result = pattern.rewrite(key); !result || !result->empty()) {
                return result;
            }
        } catch (const Error& error) {
            why = error.cause();
        }
        if (outcome().problem.empty()) {
            outcome().problem = fmt::format("it cannot rename '{}': {}", key, why);
        }
        return std::nullopt;
    }

    Item moved(Item item, std::string key, bool isCopy)
    {
        item.key = std::move(key);
        item.rules.push_back(m_rule);
        item.isCopy = item.isCopy || isCopy;
        ++outcome().hits;
        return item;
    }

    /// Removes what was already at the keys that the current rule has filled.
    void displaceOthers()
    {
        const auto isFresh = [this](const Item& item) { return !item.rules.empty() && item.rules.back() == m_rule; };
        std::unordered_set<std::string> filled;
        for (const Item& item : m_items) {
            if (isFresh(item)) {
                filled.insert(item.key);
            }
        }
        remove([&](const Item& item) { return !isFresh(item) && filled.contains(item.key); }, false);
    }

    template <typename Predicate>
    int64_t remove(Predicate predicate, bool dropped)
    {
        return static_cast<int64_t>(std::erase_if(m_items, [&](const Item& item) {
            const bool goes = predicate(item);
            if (goes) {
                noteRemoval(item, dropped);
            }
            return goes;
        }));
    }

    void noteRemoval(const Item& item, bool dropped)
    {
        for (const size_t source : item.sources) {
            m_results.removals[source] = Removal{m_rule, dropped};
        }
    }

    std::vector<Item> originals() const
    {
        std::vector<Item> items;
        items.reserve(m_weights.size());
        for (const auto& [key, tensor] : m_weights) {
            items.push_back({key, tensor, {items.size()}});
        }
        return items;
    }

    RuleOutcome& outcome() { return m_results.outcomes[m_rule]; }

    const std::vector<NamedTensor>& m_weights;
    const std::vector<NamedTensor>* m_modelKeys;
    std::vector<Item> m_items;
    RuleResults m_results;
    size_t m_rule = 0;
};

} // namespace

RuleResults runRules(const Rules& rules, const std::vector<NamedTensor>& weights,
                     const std::vector<NamedTensor>* modelKeys)
{
    return Runner(weights, modelKeys).run(rules);
}

} // namespace ckptscope
