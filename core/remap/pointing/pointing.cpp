#include "core/remap/pointing/pointing.h"

#include "core/io/error.h"
#include "core/remap/pointing/generalise.h"
#include "core/remap/sources.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace ckptscope {
namespace {

std::string parentOf(std::string_view path)
{
    return std::string(parentPath(path));
}

std::string commonScope(const std::vector<std::string>& keys)
{
    std::string_view scope = keys.front();
    for (const std::string& key : keys) {
        scope = widenedToHold(scope, key);
    }
    return std::string(scope);
}

std::vector<size_t> sourcesUnder(const Plan& plan, const Pointee& source)
{
    std::vector<size_t> found;
    for (size_t i = 0; i < plan.sources.size(); ++i) {
        if (source.isKey ? plan.sourceKey(i) == source.path : isWithin(plan.sourceKey(i), source.path)) {
            found.push_back(i);
        }
    }
    return found;
}

std::optional<std::string> currentPath(const Plan& plan, const std::string& path, std::vector<size_t> sources)
{
    std::erase_if(sources,
                  [&](size_t i) { return !plan.sources[i].finalKey || plan.sources[i].status == Status::Conflict; });
    if (sources.empty()) {
        return std::nullopt;
    }
    // Keys that have found their place may have left the scope; the user means the others.
    const auto isPlaced = [&](size_t i) { return plan.sources[i].status != Status::Unexpected; };
    if (!std::ranges::all_of(sources, isPlaced)) {
        std::erase_if(sources, isPlaced);
    }

    std::map<std::string, int> votes;
    std::vector<std::string> ownKeys;
    std::vector<std::string> currentKeys;
    for (const size_t i : sources) {
        const std::string below = ownKeys.emplace_back(plan.sourceKey(i)).substr(path.size());
        const std::string& current = currentKeys.emplace_back(*plan.sources[i].finalKey);
        if (("." + current).ends_with(below)) {
            ++votes[current.substr(0, current.size() - std::min(below.size(), current.size()))];
        }
    }
    if (!votes.empty()) {
        return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
    }
    // Every key was renamed below the scope too.
    std::string scope = commonScope(currentKeys);
    for (std::string own = commonScope(ownKeys); own.size() > path.size(); own = parentOf(own)) {
        scope = parentOf(scope);
    }
    return scope;
}

struct Trial {
    Proposal proposal;
    int64_t hits = 0;
    int64_t conflicts = 0;

    auto rank() const
    {
        const Effect& effect = proposal.effect;
        return std::tuple(effect.broken, -effect.fixed, effect.replaced, hits, proposal.rule.from.size());
    }
};

Trial tryOut(const Plan& plan, Reach reach, MapRule rule)
{
    const Plan after = withRulesAdded(plan, {{rule}});
    return {{reach, std::move(rule), effectOf(plan, after)},
            after.outcomes.back().hits,
            after.keys[Status::Conflict] - plan.keys[Status::Conflict]};
}

/// A loose pattern can match the example twice, and so miss its target.
bool carries(const MapRule& rule, const std::string& from, const std::string& to)
{
    try {
        return compilePattern(rule.syntax, rule.from, rule.to)->rewrite(from) == to;
    } catch (const Error&) {
        return false;
    }
}

bool alreadyFeeds(const Plan& plan, const std::vector<size_t>& sources, const std::string& target)
{
    return std::ranges::all_of(sources, [&](size_t source) {
        const SourceFate& fate = plan.sources[source];
        return fate.status != Status::Conflict &&
               std::ranges::any_of(fate.targets, [&](size_t i) { return isWithin(plan.targets[i].key, target); });
    });
}

} // namespace

std::optional<std::string> currentPath(const Plan& plan, const Pointee& source)
{
    return currentPath(plan, source.path, sourcesUnder(plan, source));
}

std::vector<Proposal> proposeMappings(const Plan& plan, MappingRequest request)
{
    auto& [source, target, copy, replace] = request;
    if (source.path.starts_with(sourceMark)) { // a later source wins without it
        replace = replace.value_or(false);
    }
    // A key that is alone in its scope stands for that scope: "fc.weight" onto "head" means "fc".
    if (source.isKey != target.isKey) {
        Pointee& key = source.isKey ? source : target;
        const auto& neighbours = (source.isKey ? plan.checkpoint : plan.model)->weights();
        key = {parentOf(key.path), false};
        if (std::ranges::count_if(neighbours,
                                  [&key](const NamedTensor& each) { return isWithin(each.key, key.path); }) != 1) {
            return {};
        }
    }
    const std::vector<size_t> sources = sourcesUnder(plan, source);
    const std::optional<std::string> current = currentPath(plan, source.path, sources);
    if (sources.empty() || current == target.path || (source.isKey && alreadyFeeds(plan, sources, target.path))) {
        return {};
    }
    const bool copies = !current || copy.value_or(std::ranges::any_of(sources, [&](size_t i) {
        const SourceFate& fate = plan.sources[i];
        return fate.status == Status::Matched && fate.finalKey && isWithin(*fate.finalKey, *current);
    }));
    // A copy goes by the row's own name where it can, so that it does not follow an earlier rule that is corrected
    // later.
    const bool original =
        !current || (copies && current != source.path && std::ranges::all_of(sources, [&](size_t i) {
                         return plan.sources[i].finalKey == *current + plan.sourceKey(i).substr(source.path.size());
                     }));
    const std::string from = original ? source.path : *current;

    MapRule exact{.from = exactPattern(from, source.isKey),
                  .to = escapePattern(target.path),
                  .copy = copies,
                  .original = original};
    if (!carries(exact, from, target.path) && !from.empty()) {
        return {};
    }
    exact.replace =
        replace
            ? *replace
            : tryOut(plan, Reach::Scope, exact).conflicts != 0 ||
                  std::ranges::any_of(sources, [&](size_t i) { return plan.sources[i].status == Status::Conflict; });
    const auto like = [&exact](std::string pattern, std::string replacement) {
        MapRule rule = exact;
        rule.from = std::move(pattern);
        rule.to = std::move(replacement);
        return rule;
    };

    std::optional<Trial> best;
    for (const MapRule& candidate : generalisations(from, target.path)) {
        if (carries(candidate, from, target.path)) {
            Trial trial = tryOut(plan, Reach::General, like(candidate.from, candidate.to));
            if (!best || trial.rank() < best->rank()) {
                best = std::move(trial);
            }
        }
    }
    std::vector<Proposal> proposals;
    if (best) {
        proposals.push_back(best->proposal);
    }
    if (source.isKey && lastSegment(from) == lastSegment(target.path)) {
        const MapRule scope = like(exactPattern(parentOf(from), false), escapePattern(parentOf(target.path)));
        proposals.push_back(tryOut(plan, Reach::Scope, scope).proposal);
    }
    proposals.push_back(tryOut(plan, source.isKey ? Reach::Key : Reach::Scope, exact).proposal);
    return proposals;
}

std::vector<std::string> currentPaths(const Plan& plan, const std::vector<Pointee>& sources)
{
    std::unordered_map<std::string_view, const SourceFate*> fates;
    for (size_t i = 0; sources[0].isKey && i < plan.sources.size(); ++i) {
        fates.emplace(plan.sourceKey(i), &plan.sources[i]);
    }
    std::vector<std::string> paths;
    for (const Pointee& source : sources) {
        const auto path = source.isKey ? fates.at(source.path)->finalKey : currentPath(plan, source);
        if (!path) {
            return {};
        }
        paths.push_back(*path);
    }
    return paths;
}

std::optional<Proposal> proposeForLayers(const Plan& plan, const std::vector<Pointee>& sources,
                                         const std::vector<Pointee>& targets, const MapRule& like)
{
    const std::vector<std::string> from = currentPaths(plan, sources);
    std::vector<std::string> to;
    std::ranges::transform(targets, std::back_inserter(to), &Pointee::path);
    auto rule = from.empty() ? std::nullopt : mapOfLayers(from, to, sources[0].isKey);
    if (!rule) {
        return std::nullopt;
    }
    rule->copy = like.copy;
    rule->replace = like.replace;
    return Proposal{Reach::Layers, *rule, effectOf(plan, withRulesAdded(plan, {{*rule}}))};
}

size_t placeForMerge(const Rules& rules)
{
    const auto goesBefore = [](const Rule& rule) {
        return std::holds_alternative<DequantizeRule>(rule.action) ||
               std::holds_alternative<MergeLoraRule>(rule.action);
    };
    return std::ranges::find_if_not(rules, goesBefore) - rules.begin();
}

Rules withDrop(Rules rules, const std::string& pattern)
{
    const auto afterDrops =
        std::find_if_not(rules.begin() + static_cast<ptrdiff_t>(firstPlaceFor(rules, pattern).position), rules.end(),
                         [](const Rule& rule) { return std::holds_alternative<DropRule>(rule.action); });
    rules.insert(afterDrops, {DropRule{pattern}});
    return rules;
}

Rules withDrop(Rules rules, const Pointee& source, bool allLayers)
{
    return withDrop(std::move(rules), (allLayers ? allLayersPattern : exactPattern)(source.path, source.isKey));
}

Rules withKeep(Rules rules, const std::string& pattern)
{
    rules.push_back({KeepRule{pattern}});
    return rules;
}

Rules withKeep(Rules rules, const Pointee& target, bool allLayers)
{
    return withKeep(std::move(rules), (allLayers ? allLayersPattern : exactPattern)(target.path, target.isKey));
}

} // namespace ckptscope
