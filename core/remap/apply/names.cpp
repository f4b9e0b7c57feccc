// The rules that act on names alone: map, copy, drop, keep and scope-map.

#include "core/remap/apply/bench.h"
#include "core/remap/funasr.h"

#include <algorithm>

namespace ckptscope::apply {
namespace {

/// FunASR works from each model key back: the last pair whose source exists wins, pairs never chain,
/// and a source stays available under its own name.
void pullIntoModel(const ScopeMapRule& rule, Bench& bench)
{
    std::vector<Item>& items = bench.items();
    const auto byKey = bench.itemsByKey();
    std::vector<Item> pulled;
    for (const NamedTensor& wanted : *bench.modelKeys()) {
        std::string source = wanted.key;
        for (const auto& [from, to] : rule.pairs) {
            if (wanted.key.starts_with(to) && byKey.contains(from + wanted.key.substr(to.size()))) {
                source = from + wanted.key.substr(to.size());
            }
        }
        for (auto [each, end] = byKey.equal_range(source); source != wanted.key && each != end; ++each) {
            pulled.push_back(bench.renamed(*each->second, wanted.key, true));
        }
    }
    std::ranges::move(pulled, std::back_inserter(items));
}

/// With no model to work back from, each pair renames what it matches. The final `module.` pair is a
/// fallback, so it takes only what no other pair took.
void pushThroughPairs(const ScopeMapRule& rule, Bench& bench)
{
    std::vector<Item>& items = bench.items();
    struct Landing {
        size_t pair;
        std::string key;
    };
    std::vector<std::vector<Landing>> landings(items.size());
    std::unordered_map<std::string, size_t> winningPair;
    for (size_t pair = 0; pair < rule.pairs.size(); ++pair) {
        const auto& [from, to] = rule.pairs[pair];
        const bool isFallback = pair + 1 == rule.pairs.size() && isModuleFallback(rule.pairs[pair]);
        for (size_t i = 0; i < items.size(); ++i) {
            if (items[i].key.starts_with(from) && (!isFallback || landings[i].empty())) {
                landings[i].push_back({pair, to + items[i].key.substr(from.size())});
                winningPair[landings[i].back().key] = pair;
            }
        }
    }
    std::vector<Item> next;
    for (size_t i = 0; i < items.size(); ++i) {
        for (const auto& [pair, key] : landings[i]) {
            if (winningPair[key] == pair) {
                next.push_back(bench.renamed(items[i], key));
            } else {
                bench.noteRemoval(items[i], false);
            }
        }
        if (landings[i].empty()) {
            next.push_back(std::move(items[i]));
        }
    }
    items = std::move(next);
}

} // namespace

void run(const MapRule& rule, Bench& bench)
{
    const auto pattern = compilePattern(rule.syntax, rule.from, rule.to);
    if (rule.original) {
        for (const Item& item : bench.originals()) {
            if (auto key = bench.newKey(*pattern, item.key)) {
                bench.items().push_back(bench.renamed(item, std::move(*key), true));
            }
        }
    } else if (!rule.copy) {
        for (Item& item : bench.items()) {
            if (auto key = bench.newKey(*pattern, item.key); key && *key != item.key) {
                item = bench.renamed(std::move(item), std::move(*key));
            }
        }
    } else {
        std::vector<Item> next;
        next.reserve(bench.items().size());
        for (Item& item : bench.items()) {
            auto key = bench.newKey(*pattern, item.key);
            if (const Item& source = next.emplace_back(std::move(item)); key && *key != source.key) {
                next.push_back(bench.renamed(source, std::move(*key), true));
            }
        }
        bench.items() = std::move(next);
    }
    if (rule.replace) {
        bench.displaceOthers();
    }
}

void run(const DropRule& rule, Bench& bench)
{
    bench.drop(*compilePattern(rule.syntax, rule.keys));
}

void run(const KeepRule& rule, Bench& bench)
{
    const auto pattern = compilePattern(rule.syntax, rule.keys);
    if (!bench.modelKeys()) {
        bench.report("it names model keys, and there is no model");
        return;
    }
    for (size_t i = 0; i < bench.modelKeys()->size(); ++i) {
        if (pattern->matches((*bench.modelKeys())[i].key)) {
            bench.keep(i);
        }
    }
}

void run(const ScopeMapRule& rule, Bench& bench)
{
    (bench.modelKeys() ? pullIntoModel : pushThroughPairs)(rule, bench);
    bench.displaceOthers();
}

} // namespace ckptscope::apply
