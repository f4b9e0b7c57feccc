#include "core/learn/script.h"

#include "core/io/error.h"
#include "core/learn/stencil.h"
#include "core/remap/rule_json.h"
#include "core/suggest/fixes/selectors.h"
#include "core/tensor/key_path.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <ranges>

namespace ckptscope::learn {
namespace {

using Names = std::set<std::string>;

/// Which number counts through these keys, if they are all alike but for that.
std::optional<size_t> counterOf(const Keys& keys)
{
    if (keys.size() < 2 || skeletonOf(keys[0]) != skeletonOf(keys[1])) {
        return std::nullopt;
    }
    Shape numbers = numbersIn(keys[0]);
    const size_t place = std::ranges::mismatch(numbers, numbersIn(keys[1])).in1 - numbers.begin();
    for (const std::string& key : keys) {
        if (place == numbers.size() || skeletonOf(key) != skeletonOf(keys[0]) || numbersIn(key) != numbers) {
            return std::nullopt;
        }
        ++numbers[place];
    }
    return numbersIn(keys[0])[place] == 0 ? std::optional(place) : std::nullopt;
}

Bundle bundleOf(const KeyStep& step)
{
    Bundle bundle{.rule = step.rule, .from = step.from, .to = step.to, .steps = {&step}};
    bundle.fromCounter = counterOf(step.from);
    bundle.toCounter = step.rule["rule"] == "unstack" ? counterOf(step.to) : std::nullopt;
    bundle.from.resize(bundle.fromCounter ? 1 : bundle.from.size());
    bundle.to.resize(bundle.toCounter ? 1 : bundle.to.size());
    return bundle;
}

/// Steps that treat all of a module's tensors alike become one bundle.
std::vector<Bundle> bundlesOf(const std::vector<KeyStep>& steps, const Names& names)
{
    std::vector<Bundle> ofKeys;
    std::ranges::transform(steps, std::back_inserter(ofKeys), bundleOf);
    std::map<std::string, Bundle> ofModules;
    std::vector<const Bundle*> moduleOf;
    for (const Bundle& bundle : ofKeys) {
        Bundle module = bundle;
        const std::string leaf(lastSegment(bundle.from[0]));
        bool sharesLeaf = !parseNatural(leaf) && bundle.rule["rule"] != "constant";
        for (Keys* texts : {&module.from, &module.to}) {
            for (std::string& text : *texts) {
                sharesLeaf = sharesLeaf && lastSegment(text) == leaf && !parentPath(text).empty();
                text.resize(parentPath(text).size());
            }
        }
        module.isModule = true;
        module.steps.clear();
        const std::string id =
            fmt::format("{} {} {}", inlineJson(module.rule), fmt::join(module.from, " "), fmt::join(module.to, " "));
        Bundle* shared = sharesLeaf ? &ofModules.try_emplace(id, std::move(module)).first->second : nullptr;
        if (shared) {
            shared->steps.push_back(bundle.steps[0]);
        }
        moduleOf.push_back(shared);
    }
    const auto isWhole = [&names](const Bundle& module) {
        return std::ranges::all_of(module.from, [&](const std::string& scope) {
            return !names.contains(scope) && std::distance(names.lower_bound(scope + '.'),
                                                           names.lower_bound(scope + '/')) == std::ssize(module.steps);
        });
    };
    std::vector<Bundle> bundles;
    for (size_t index = 0; index < ofKeys.size(); ++index) {
        if (!moduleOf[index] || !isWhole(*moduleOf[index])) {
            bundles.push_back(std::move(ofKeys[index]));
        } else if (moduleOf[index]->steps[0] == ofKeys[index].steps[0]) {
            bundles.push_back(*moduleOf[index]);
        }
    }
    return bundles;
}

/// In the order of the steps, except that of those for one kind of key the exceptions come first.
std::deque<Bundles> groupsOf(const std::vector<Bundle>& bundles)
{
    std::map<std::string, size_t> places;
    std::map<std::string, size_t> firstOfKind;
    std::vector<Bundles> groups;
    for (const Bundle& bundle : bundles) {
        std::string id = fmt::format("{} {} {} {}", inlineJson(bundle.rule), bundle.isModule,
                                     bundle.fromCounter.value_or(-1), bundle.toCounter.value_or(-1));
        for (const Keys* texts : {&bundle.from, &bundle.to}) {
            std::ranges::for_each(*texts, [&id](const std::string& text) { id += '\n' + skeletonOf(text); });
        }
        firstOfKind.emplace(skeletonOf(bundle.from[0]), firstOfKind.size());
        const size_t place = places.emplace(id, groups.size()).first->second;
        groups.resize(std::max(groups.size(), place + 1));
        groups[place].push_back(&bundle);
    }
    std::ranges::stable_sort(groups, {}, [&](const Bundles& group) {
        // Of two single layers, the last is the likelier exception.
        const Shape numbers = numbersIn(group[0]->from[0]);
        const bool isLayer = group.size() == 1 && !layerPlacesIn(group[0]->from[0], group[0]->isModule).empty();
        return std::tuple(firstOfKind[skeletonOf(group[0]->from[0])], group.size(), isLayer ? -numbers[0] : 0);
    });
    return {groups.begin(), groups.end()};
}

bool usesUpItsKeys(const KeyStep& step)
{
    const Json& kind = step.rule["rule"];
    return kind == "drop" || (!step.to.empty() && kind != "copy" && kind != "constant");
}

/// Returns false, and changes nothing, if a new name is still taken.
bool carryOut(const Bundles& group, Names& names)
{
    std::set<std::string_view> freed;
    Keys made;
    for (const Bundle* bundle : group) {
        for (const KeyStep* step : bundle->steps) {
            if (usesUpItsKeys(*step)) {
                freed.insert(step->from.begin(), step->from.end());
            }
            made.insert(made.end(), step->to.begin(), step->to.end());
        }
    }
    if (std::ranges::any_of(made,
                            [&](const std::string& key) { return names.contains(key) && !freed.contains(key); })) {
        return false;
    }
    std::ranges::for_each(freed, [&names](std::string_view key) { names.erase(std::string(key)); });
    names.insert(made.begin(), made.end());
    return true;
}

/// Unset if the keys stand in each other's way.
std::optional<Rules> rulesOfRound(const std::vector<KeyStep>& steps, Names& names)
{
    const std::vector<Bundle> bundles = bundlesOf(steps, names);
    Rules rules;
    size_t putOff = 0;
    for (std::deque<Bundles> groups = groupsOf(bundles); !groups.empty();) {
        const Bundles group = std::move(groups.front());
        groups.pop_front();
        const auto rule = ruleFor(group, names);
        if (!rule && group.size() > 1) {
            const std::vector<Bundles> parts = divided(group);
            groups.insert(groups.begin(), parts.begin(), parts.end());
        } else if (!rule) {
            throw Error(ErrorKind::Unsupported, {}, fmt::format("no pattern can spell the key '{}'", group[0]->from[0]),
                        "Rename it first, with a rule whose syntax is prefix");
        } else if (carryOut(group, names)) {
            rules.push_back(*rule);
            putOff = 0;
        } else if (putOff++ > groups.size()) {
            return std::nullopt;
        } else {
            groups.push_back(group);
        }
    }
    return rules;
}

/// What the rules do to each name. They are maps, or they leave names as they are.
std::vector<std::string> effectsOn(const Names& names, const Rules& rules)
{
    struct Named {
        std::string key;
        std::string done{};
    };
    std::vector<Named> keys;
    std::ranges::transform(names, std::back_inserter(keys), [](const std::string& name) { return Named{name}; });
    for (const Rule& rule : rules) {
        Json json = ruleJson(rule);
        const auto* map = std::get_if<MapRule>(&rule.action);
        const auto pattern =
            patternAmong(keys, Syntax::Segments, map ? map->from : json["keys"].get<std::string>(), map ? map->to : "");
        json.erase("keys");
        for (Named& each : keys) {
            if (map) {
                each.key = pattern->rewrite(each.key).value_or(each.key);
            } else if (pattern->matches(each.key)) {
                each.done += inlineJson(json);
            }
        }
    }
    std::vector<std::string> effects;
    std::ranges::transform(keys, std::back_inserter(effects), [](const Named& each) { return each.key + each.done; });
    return effects;
}

/// Rules that differ in one word become one, as in (q|k|v)_proj.
Rules shortened(Rules rules, const KeyStep& example, const Names& before)
{
    constexpr size_t mostWork = 200'000; // past this, the shorter text is not worth the wait
    const bool isSimple = example.rule["rule"] == "map" || example.to.empty();
    if (!isSimple || before.size() * rules.size() > mostWork) {
        return rules;
    }
    const std::vector<std::string> wanted = effectsOn(before, rules);
    return suggest::mergeAlternatives(std::move(rules),
                                      [&](const Rules& fewer) { return effectsOn(before, fewer) == wanted; });
}

} // namespace

void Script::addRound(const std::vector<KeyStep>& steps)
{
    if (steps.empty()) {
        return;
    }
    for (const KeyStep& step : steps) { // a fold's pattern is for the name that it makes
        m_names.insert(step.used.empty() ? step.from.end() : step.from.begin(), step.from.end());
        std::ranges::for_each(step.from == step.used ? Keys() : step.used,
                              [this](const std::string& key) { m_names.erase(key); });
    }
    Names after = m_names;
    if (auto rules = rulesOfRound(steps, after)) {
        std::ranges::move(shortened(std::move(*rules), steps[0], m_names), std::back_inserter(m_rules));
        m_names = std::move(after);
        for (const KeyStep& step : steps) {
            std::ranges::for_each(step.used, [this](const std::string& key) { m_names.erase(key); });
            m_names.insert(step.made.begin(), step.made.end());
        }
        return;
    }
    // Keys that change places go by way of a scope of their own.
    std::string scope = "new";
    while (m_names.contains(scope) || m_names.lower_bound(scope + '.') != m_names.lower_bound(scope + '/')) {
        scope += '_';
    }
    std::vector<KeyStep> aside = steps;
    for (KeyStep& step : aside) {
        std::ranges::for_each(step.to, [&scope](std::string& key) { key = joinPath(scope, key); });
    }
    const auto rules = rulesOfRound(aside, m_names);
    if (!rules) {
        throw Error(ErrorKind::Unsupported, {}, "two tensors would get one name", "Drop one of them first");
    }
    m_rules.insert(m_rules.end(), rules->begin(), rules->end());
    m_rules.push_back({MapRule{.from = "^" + scope}});
    for (size_t index = 0; index < steps.size(); ++index) {
        std::ranges::for_each(aside[index].to, [this](const std::string& key) { m_names.erase(key); });
        m_names.insert(steps[index].to.begin(), steps[index].to.end());
    }
}

Json reshaping(const Shape& from, const Shape& to)
{
    const size_t shorter = std::min(from.size(), to.size());
    const size_t front = std::ranges::mismatch(from, to).in2 - to.begin();
    const size_t back = std::min<size_t>(
        std::ranges::mismatch(std::views::reverse(from), std::views::reverse(to)).in2 - to.rbegin(), shorter - front);
    Shape shape = to;
    std::fill_n(shape.begin(), front, 0);
    std::fill_n(shape.rbegin(), back, 0);
    const auto open = std::find_if(shape.begin() + static_cast<ptrdiff_t>(front), shape.end(),
                                   [](int64_t size) { return size != 1; });
    if (open != shape.end()) {
        *open = -1;
    }
    return {{"rule", "reshape"}, {"shape", shape}};
}

Json transposing(const Shape& order)
{
    return order == Shape{1, 0} ? Json{{"rule", "transpose"}} : Json{{"rule", "transpose"}, {"order", order}};
}

} // namespace ckptscope::learn
