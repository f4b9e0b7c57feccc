// What may be wrong with keys that match.

#include "core/io/arena_map.h"
#include "core/remap/averaged_copy.h"
#include "core/remap/pointing/generalise.h"
#include "core/remap/rule_json.h"
#include "core/remap/sources.h"
#include "core/suggest/pairing/steps.h"
#include "core/suggest/questions/matched_keys.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::suggest {
namespace {

void askAboutRoots(MatchedKeys& keys)
{
    if (std::ranges::any_of(keys.plan().rules,
                            [](const Rule& rule) { return rule.enabled && kindName(rule) == "use-ema"; })) {
        return;
    }
    const Checkpoint& checkpoint = keys.plan().checkpoint->base();
    const Lexicon& lexicon = Lexicon::get();
    std::vector<Fix> fixes{leaving(fmt::format("Stay with '{}'", rootName(checkpoint.root())))};
    for (const RootCandidate& other : checkpoint.rootCandidates()) {
        const bool isTwin =
            other.parameters * 2 > checkpoint.parameters() && other.parameters < checkpoint.parameters() * 3 / 2;
        if (lastSegment(other.path) == shadowListName) {
            if (!isWithin(other.path, checkpoint.root())) { // as a root, its keys would be mere numbers
                const Rule source = sourceRule({}, {other.path}, keys.plan().rules);
                fixes.push_back(
                    {.label = fmt::format("Load '{}' instead", other.path),
                     .rules = {source, parseRule({{"rule", "use-ema"}, {"from", sourceRuleOf(source)->scope()}})},
                     .position = 0});
            }
        } else if (isTwin && !isWithin(other.path, checkpoint.root()) && !isWithin(checkpoint.root(), other.path) &&
                   lexicon.isSecondCopy(other.path) != lexicon.isSecondCopy(checkpoint.root())) {
            fixes.push_back({.label = fmt::format("Load '{}' instead", rootName(other.path)), .root = other.path});
        }
    }
    if (fixes.size() > 1 && !keys.all().empty()) {
        keys.ask(Cause::SecondCopy,
                 "The checkpoint has both live and averaged weights, and the files cannot say which you want", {},
                 std::move(fixes));
    }
}

void askAboutTies(MatchedKeys& keys)
{
    ArenaMap<const Recipe*, const Target*> firsts(keys.all().size());
    std::vector<size_t> apart;
    Fix unify{"Feed each from the first of its keys"};
    for (const size_t index : keys.all()) {
        const Target& target = keys.plan().targets[index];
        if (const Target* first = firsts.emplace(target.expected.get(), &target).first->second;
            first->tensor != target.tensor) {
            apart.push_back(index);
            unify.rules.push_back({MapRule{.from = exactPattern(first->key, true),
                                           .to = escapePattern(target.key),
                                           .copy = true,
                                           .replace = true}});
        }
    }
    if (!apart.empty()) {
        keys.ask(Cause::TiedApart,
                 "The model ties these to other keys, but the checkpoint gives each its own tensor; if the tensors "
                 "differ, the one that loads last overwrites the other",
                 apart, {leaving(), unify});
    }
}

/// Whether the two sides have the same keys, but for a prefix. Then no sibling casts a doubt on another.
bool matchesKeyForKey(const MatchedKeys& keys)
{
    const Plan& plan = keys.plan();
    return plan.keys.total() == plan.keys[Status::Matched] && std::ranges::all_of(keys.all(), [&](size_t index) {
               const Target& target = plan.targets[index];
               return keys.savedKey(target).ends_with(target.key) || target.key.ends_with(keys.savedKey(target));
           });
}

} // namespace

std::vector<Finding> questionsOn(const Plan& plan)
{
    MatchedKeys keys(plan);
    askAboutRoots(keys);
    askAboutTies(keys);
    if (!matchesKeyForKey(keys)) {
        askAboutNumbering(keys);
        askAboutNamesakes(keys);
    }
    if (!keys.ported().empty()) {
        askAboutSquares(keys);
        askAboutFusions(keys);
        askAboutRotary(keys);
    }
    return keys.takeQuestions();
}

} // namespace ckptscope::suggest
