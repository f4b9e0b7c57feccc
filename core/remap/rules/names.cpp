// The rules that act on names alone: map, copy, drop, keep and scope-map.

#include "core/remap/funasr.h"
#include "core/remap/pattern/last_numbers.h"
#include "core/remap/rules/kind.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::apply {
namespace {

/// FunASR works from each model key back: the last pair whose source exists wins, pairs never chain,
/// and a source stays available under its own name.
void pullIntoModel(const ScopeMapRule& rule, WorkingSet& working)
{
    std::vector<Item>& items = working.items();
    const auto byKey = working.itemsByKey();
    std::vector<Item> pulled;
    for (const NamedTensor& wanted : *working.modelKeys()) {
        std::string source = wanted.key;
        for (const auto& [from, to] : rule.pairs) {
            if (wanted.key.starts_with(to) && byKey.contains(from + wanted.key.substr(to.size()))) {
                source = from + wanted.key.substr(to.size());
            }
        }
        for (auto [each, end] = byKey.equal_range(source); source != wanted.key && each != end; ++each) {
            pulled.push_back(working.renamed(*each->second, wanted.key, true));
        }
    }
    std::ranges::move(pulled, std::back_inserter(items));
}

/// With no model to work back from, each pair renames what it matches. The final `module.` pair is a
/// fallback, so it takes only what no other pair took.
void pushThroughPairs(const ScopeMapRule& rule, WorkingSet& working)
{
    std::vector<Item>& items = working.items();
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
                next.push_back(working.renamed(items[i], key));
            } else {
                working.noteRemoval(items[i], false);
            }
        }
        if (landings[i].empty()) {
            next.push_back(std::move(items[i]));
        }
    }
    items = std::move(next);
}

void runMap(const MapRule& rule, WorkingSet& working)
{
    const auto pattern = rule.original && countsFromEnd(rule.from + rule.to)
                             ? patternAmong(working.originals(), rule.syntax, rule.from, rule.to)
                             : working.pattern(rule.syntax, rule.from, rule.to);
    if (rule.original) {
        for (const Item& item : working.originals()) {
            if (auto key = working.newKey(*pattern, item.key)) {
                working.items().push_back(working.renamed(item, std::move(*key), true));
            }
        }
    } else if (!rule.copy) {
        for (Item& item : working.items()) {
            if (auto key = working.newKey(*pattern, item.key); key && *key != item.key) {
                item = working.renamed(std::move(item), std::move(*key));
            }
        }
    } else {
        std::vector<Item> next;
        next.reserve(working.items().size());
        for (Item& item : working.items()) {
            auto key = working.newKey(*pattern, item.key);
            if (const Item& source = next.emplace_back(std::move(item)); key && *key != source.key) {
                next.push_back(working.renamed(source, std::move(*key), true));
            }
        }
        working.items() = std::move(next);
    }
    if (rule.replace) {
        working.displaceOthers();
    }
}

void runKeep(const KeepRule& rule, WorkingSet& working)
{
    if (!working.modelKeys()) {
        working.report("it names model keys, and there is no model");
        return;
    }
    const auto pattern = patternAmong(*working.modelKeys(), rule.syntax, rule.keys);
    for (size_t i = 0; i < working.modelKeys()->size(); ++i) {
        if (pattern->matches((*working.modelKeys())[i].key)) {
            working.keep(i);
        }
    }
}

void runScopeMap(const ScopeMapRule& rule, WorkingSet& working)
{
    (working.modelKeys() ? pullIntoModel : pushThroughPairs)(rule, working);
    working.displaceOthers();
}

std::string describeMap(const MapRule& map)
{
    return fmt::format("{}{} → {}{}", patternText(map.from, map.syntax), map.original ? " as saved" : "",
                       map.to.empty() ? "(nothing)" : map.to, map.replace ? ", replacing" : "");
}

void checkMap(const MapRule& map)
{
    require(map.copy || !map.original, "only a copy can take the keys as saved");
    compilePattern(map.syntax, map.from, map.to);
}

RuleKind mapOrCopyKind(bool copies)
{
    const std::string_view original = copies ? "Take the keys as sa&ved, whatever earlier rules did" : "";
    return {
        .name = copies ? "copy" : "map",
        .summary = copies ? "rename, and leave the source in place" : "rename checkpoint keys",
        .blank = MapRule{.copy = copies},
        .fields = {keysField(&MapRule::from, "from"),
                   field(&MapRule::to, {"to", Type::Text, "&Become", "empty removes the match", Completion::Model}),
                   syntaxField(&MapRule::syntax),
                   field(&MapRule::replace, {"replace", Type::Flag, "Re&place what already has the new name"}),
                   field(&MapRule::original, {"original", Type::Flag, original})},
        .changesTensors = false,
        .describe = describeMap,
        .check = checkMap,
        .run = runMap,
    };
}

FieldSpec scopePairsField()
{
    const auto get = [](const Rule::Action& action) {
        Json pairs = Json::array();
        for (const auto& [source, target] : std::get<ScopeMapRule>(action).pairs) {
            pairs.push_back(Json::array({source, target}));
        }
        return pairs;
    };
    const auto set = [](Rule::Action& action, const Json& pairs) {
        for (const Json& pair : pairs) {
            std::get<ScopeMapRule>(action).pairs.push_back({pair[0].get<std::string>(), pair[1].get<std::string>()});
        }
    };
    return {.name = "pairs", .type = Type::Pairs, .label = "&Pairs", .get = get, .set = set};
}

} // namespace

RuleKind mapKind()
{
    return mapOrCopyKind(false);
}

RuleKind copyKind()
{
    return mapOrCopyKind(true);
}

RuleKind dropKind()
{
    return {
        .name = "drop",
        .summary = "exclude checkpoint keys",
        .blank = DropRule(),
        .fields = {keysField(&DropRule::keys), syntaxField(&DropRule::syntax)},
        .changesTensors = false,
        .describe = [](const DropRule& drop) { return patternText(drop.keys, drop.syntax); },
        .check = [](const DropRule& drop) { compilePattern(drop.syntax, drop.keys); },
        .run = [](const DropRule& drop,
                  WorkingSet& working) { working.drop(*working.pattern(drop.syntax, drop.keys)); },
    };
}

RuleKind keepKind()
{
    return {
        .name = "keep",
        .summary = "exclude model keys, which keep their own values",
        .blank = KeepRule(),
        .fields = {keysField(&KeepRule::keys, "keys", Completion::Model), syntaxField(&KeepRule::syntax)},
        .changesTensors = false,
        .describe = [](const KeepRule& keep) { return patternText(keep.keys, keep.syntax); },
        .check = [](const KeepRule& keep) { compilePattern(keep.syntax, keep.keys); },
        .run = runKeep,
    };
}

RuleKind scopeMapKind()
{
    return {
        .name = "scope-map",
        .summary = "FunASR’s prefix pairs",
        .help =
            "Plain-text prefixes: source,target,source,target. None is the empty prefix. FunASR always ends the list "
            "with module.,None",
        .blank = ScopeMapRule(),
        .fields = {scopePairsField()},
        .changesTensors = false,
        .describe = scopeMapText,
        .run = runScopeMap,
    };
}

} // namespace ckptscope::apply
