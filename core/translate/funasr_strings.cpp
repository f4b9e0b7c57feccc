#include "core/translate/funasr_strings.h"

#include "core/io/error.h"
#include "core/remap/funasr.h"
#include "core/remap/sources.h"
#include "core/text/json.h"
#include "core/text/strings.h"
#include "core/translate/funasr_loader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace ckptscope {
namespace {

using Pair = ScopeMapRule::Pair;
using Indices = std::vector<size_t>;

/// How far a prefix reaches into what its keys share. Each is narrower than the one before.
enum class Narrowness { Class, Module, Key };

[[noreturn]] void refuse(const Plan& plan, const std::vector<size_t>& rules, const std::string& why)
{
    const std::string who = rules.empty()
                                ? "the plan"
                                : fmt::format("rule {} ({} {})", rules.back() + 1, kindName(plan.rules[rules.back()]),
                                              describe(plan.rules[rules.back()]));
    throw Error(ErrorKind::Refused, {}, fmt::format("FunASR's strings cannot express {}: {}", who, why),
                "Export a converted checkpoint, and give that to FunASR");
}

void requireOnlyRenames(const Plan& plan)
{
    for (size_t rule = 0; rule < plan.rules.size(); ++rule) {
        if (changesTensors(plan.rules[rule]) && (plan.outcomes[rule].hits > 0 || plan.outcomes[rule].blocksExport)) {
            refuse(plan, {rule},
                   sourceRuleOf(plan.rules[rule]) ? "it brings in another file, and a scope map is for one"
                                                  : "it changes tensors, and a scope map only renames them");
        }
    }
    for (const Target& target : plan.targets) {
        if (target.status == Status::Conflict || target.status == Status::Unreadable) {
            refuse(plan, target.rules, fmt::format("'{}' is {}", target.key, namesOf(target.status).label));
        }
    }
}

/// Up to and with the last dot, and never with a comma, which FunASR splits at.
std::string_view tidyPrefix(std::string_view prefix, bool wholeScopes)
{
    prefix = prefix.substr(0, prefix.find(','));
    return wholeScopes && contains(prefix, ".") ? prefix.substr(0, prefix.rfind('.') + 1) : prefix;
}

/// One pair for each way in which these keys differ from their sources, as narrow as covers all of that way.
std::vector<Pair> pairsFor(const Plan& plan, const Indices& targets, Narrowness narrowness)
{
    std::map<std::tuple<std::string_view, std::string_view, std::string_view>, std::string_view> sharedRests;
    for (const size_t index : targets) {
        const std::string_view key = plan.targets[index].key;
        const std::string_view source = plan.sourceKey(plan.targets[index].sources[0]);
        const size_t same = sharedSuffixLength(key, source);
        const std::string_view rest = key.substr(key.size() - same);
        const std::string_view part = narrowness == Narrowness::Key      ? key
                                      : narrowness == Narrowness::Module ? parentPath(key)
                                                                         : "";
        std::string_view& shared =
            sharedRests
                .try_emplace({source.substr(0, source.size() - same), key.substr(0, key.size() - same), part}, rest)
                .first->second;
        shared = shared.substr(0, std::ranges::mismatch(shared, rest).in1 - shared.begin());
    }
    std::vector<Pair> pairs;
    for (const auto& [way, shared] : sharedRests) {
        const std::string rest(tidyPrefix(shared, narrowness != Narrowness::Key));
        pairs.push_back({std::string(std::get<0>(way)) + rest, std::string(std::get<1>(way)) + rest});
    }
    // The last pair wins, so the narrower ones go there.
    std::ranges::stable_sort(pairs, {}, [](const Pair& pair) { return std::ranges::count(pair.target, '.'); });
    return pairs;
}

Plan evaluate(const Plan& plan, std::vector<Pair> pairs)
{
    pairs.push_back({"module.", ""});
    return makePlan(plan.checkpoint, plan.model, {{ScopeMapRule{std::move(pairs)}}});
}

/// The keys that should load, and do not load the same.
Indices wrongIn(const Plan& wanted, const Plan& got)
{
    Indices wrong;
    for (size_t i = 0; i < wanted.targets.size(); ++i) {
        if (wanted.targets[i].status == Status::Matched &&
            (got.targets[i].status != Status::Matched || got.targets[i].sources != wanted.targets[i].sources)) {
            wrong.push_back(i);
        }
    }
    return wrong;
}

std::vector<Pair> findPairs(const Plan& plan)
{
    std::vector<Pair> pairs;
    // Each round overrides, with later and narrower pairs, what the earlier ones caught by mistake.
    for (const Narrowness narrowness :
         {Narrowness::Class, Narrowness::Class, Narrowness::Module, Narrowness::Key, Narrowness::Key}) {
        const Indices wrong = wrongIn(plan, evaluate(plan, pairs));
        if (wrong.empty()) {
            break;
        }
        std::ranges::move(pairsFor(plan, wrong, narrowness), std::back_inserter(pairs));
    }
    return pairs;
}

/// For each key, the shortest scope that holds only such keys; or else the key, which must not begin one that loads.
std::vector<std::string> findExcludes(const Plan& plan, const Plan& unrestrained)
{
    std::map<std::string_view, bool> isExcluded;
    for (size_t i = 0; i < plan.targets.size(); ++i) {
        const Status status = plan.targets[i].status;
        isExcluded[plan.targets[i].key] =
            status == Status::Excluded ||
            (status != Status::Matched && unrestrained.targets[i].status == Status::Matched);
    }
    const auto catchesNoNeighbour = [&](std::string_view prefix) {
        auto each = isExcluded.lower_bound(prefix);
        while (each != isExcluded.end() && each->first.starts_with(prefix) && each->second) {
            ++each;
        }
        return each == isExcluded.end() || !each->first.starts_with(prefix);
    };
    std::vector<std::string> prefixes;
    for (const auto& [key, excluded] : isExcluded) {
        if (!excluded || (!prefixes.empty() && key.starts_with(prefixes.back()))) {
            continue;
        }
        size_t dot = key.find('.');
        while (dot != std::string_view::npos && !catchesNoNeighbour(key.substr(0, dot + 1))) {
            dot = key.find('.', dot + 1);
        }
        prefixes.emplace_back(tidyPrefix(dot == std::string_view::npos ? key : key.substr(0, dot + 1), false));
    }
    return prefixes;
}

/// By reading the very strings again, so that nothing that FunASR would make of them is missed.
void requireSameOutcome(const Plan& plan, const FunAsrStrings& strings)
{
    Rules rules = strings.excludes.empty() ? Rules() : parseExcludes(strings.excludes);
    rules.push_back(parseScopeMap(strings.scopeMap.empty() ? "module.,None" : strings.scopeMap));
    const Plan got = makePlan(plan.checkpoint, plan.model, std::move(rules));
    if (const Indices wrong = wrongIn(plan, got); !wrong.empty()) {
        const Target& target = plan.targets[wrong[0]];
        const Target& outcome = got.targets[wrong[0]];
        if (outcome.status != Status::Excluded) {
            refuse(plan, target.rules,
                   fmt::format("'{}' would {}", target.key,
                               outcome.sources.empty() || outcome.sources == target.sources
                                   ? "not load"
                                   : fmt::format("come from '{}'", plan.sourceKey(outcome.sources[0]))));
        }
        const std::string& prefix = std::get<KeepRule>(got.rules[outcome.rules.back()].action).keys;
        const auto kept = std::ranges::find_if(plan.targets, [&](const Target& each) {
            return each.status != Status::Matched && each.key.starts_with(prefix);
        });
        refuse(plan, kept == plan.targets.end() ? Indices() : kept->rules,
               fmt::format("the prefix '{}' would exclude '{}' too", prefix, target.key));
    }
    for (size_t i = 0; i < plan.targets.size(); ++i) {
        if (plan.targets[i].status != Status::Matched && got.targets[i].status == Status::Matched) {
            refuse(plan, plan.targets[i].rules, fmt::format("'{}' would load", plan.targets[i].key));
        }
    }
}

} // namespace

FunAsrStrings toFunAsr(const Plan& plan)
{
    if (!plan.model) {
        throw Error(ErrorKind::BadArgument, {}, "FunASR's strings depend on the model's keys, and there is no model",
                    "Give one");
    }
    requireOnlyRenames(plan);
    requireFunAsrFindsSources(plan);
    const std::vector<Pair> pairs = findPairs(plan);
    for (const Pair& pair : pairs) {
        if (contains(pair.source + pair.target, ",")) {
            const auto user = std::ranges::find_if(plan.targets, [&](const Target& each) {
                return each.key.starts_with(pair.target) && !each.rules.empty();
            });
            refuse(plan, user == plan.targets.end() ? Indices() : user->rules,
                   fmt::format("FunASR would split '{}' at its comma",
                               contains(pair.source, ",") ? pair.source : pair.target));
        }
    }
    const FunAsrStrings strings{scopeMapText({pairs}),
                                fmt::format("{}", fmt::join(findExcludes(plan, evaluate(plan, pairs)), ","))};
    requireSameOutcome(plan, strings);
    return strings;
}

std::string settingsText(const FunAsrStrings& strings)
{
    // A JSON string is a YAML string too.
    return fmt::format("scope_map: {}\nexcludes: {}\n", strings.scopeMap.empty() ? "[]" : inlineJson(strings.scopeMap),
                       strings.excludes.empty() ? "null" : inlineJson(strings.excludes));
}

} // namespace ckptscope
