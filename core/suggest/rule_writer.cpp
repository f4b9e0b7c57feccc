#include "core/suggest/rule_writer.h"

#include "core/io/text.h"
#include "core/remap/generalise.h"
#include "core/suggest/lexicon.h"
#include "core/suggest/outline.h"
#include "core/suggest/renames.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace ckptscope::suggest {
namespace {

using Keys = std::vector<std::string>;
using Need = Renaming::Need;

/// What a key's module is called, with what follows: "qkv.weight", "in_proj_weight".
std::string_view tailOf(std::string_view key)
{
    const std::string_view module = Lexicon::get().roleOf(lastSegment(key)).empty() ? key : parentPath(key);
    return relativePath(key, parentPath(module));
}

std::string_view scopeOf(std::string_view key)
{
    return key.substr(0, std::max<ptrdiff_t>(std::ssize(key) - std::ssize(tailOf(key)) - 1, 0));
}

std::string_view sharedScope(const Keys& keys)
{
    std::string_view scope = scopeOf(keys[0]);
    while (!std::ranges::all_of(keys, [&scope](const std::string& key) { return isWithin(scopeOf(key), scope); })) {
        scope = parentPath(scope);
    }
    return scope;
}

/// One cut or join of tensors that lie in one scope.
struct Regroup {
    /// Without its patterns.
    Rule kind;
    std::string scope;
    /// Patterns below the scope.
    Keys from;
    Keys to;
    Keys used;
    Keys made;
};

/// The steps for a link with several parts. Its items are first renamed into the scope of its model keys.
class Route {
public:
    Route(const Link& link, const Pairing& pairing, const ModelKeys& modelKeys)
        : m_link(link), m_splits(link.items.size() == 1)
    {
        Keys items;
        std::ranges::transform(link.items, std::back_inserter(items),
                               [&](size_t item) { return pairing.items()[item].key; });
        std::ranges::transform(link.targets, std::back_inserter(m_targets),
                               [&](size_t target) { return pairing.targets()[target].key; });
        m_scope = sharedScope(m_targets);
        const std::string_view from = sharedScope(items);
        for (const std::string& item : items) {
            goals.push_back(joinPath(m_scope, relativePath(item, from)));
        }
        if (std::ranges::any_of(goals, [&](const std::string& goal) {
                return modelKeys.contains(goal) && std::ranges::count(m_targets, goal) == 0;
            })) {
            for (size_t i = 0; i < items.size(); ++i) {
                goals[i] = joinPath(m_scope, "saved." + std::string(relativePath(items[i], from)));
            }
        }
        for (size_t i = 0; m_splits && link.parts > 1 && !link.isStacked && i < link.targets.size(); ++i) {
            if (const Recipe& part = *pairing.targets()[link.targets[i]].tensor; !part.shape().empty()) {
                m_sizes.push_back(part.shape()[0]);
            }
        }
    }

    /// The key of the whole tensor.
    const std::string& whole() const { return m_splits ? goals[0] : m_targets[0]; }
    bool splits() const { return m_splits; }

    /// In the order in which they run.
    std::vector<Regroup> steps() const
    {
        const Keys& several = m_splits ? m_targets : goals;
        const size_t run = several.size() / m_link.parts;
        std::vector<Regroup> steps;
        Keys parts;
        for (size_t first = 0; first < several.size(); first += run) {
            if (!m_link.isStacked) {
                parts.push_back(several[first]);
                continue;
            }
            const Keys slices(several.begin() + static_cast<ptrdiff_t>(first),
                              several.begin() + static_cast<ptrdiff_t>(first + run));
            const std::string_view tail = relativePath(slices[0], m_scope);
            const size_t digit = std::ranges::mismatch(tail, relativePath(slices[1], m_scope)).in1 - tail.begin();
            const std::string stack = std::string(tail.substr(0, digit)) +
                                      std::string(tail.substr(std::min(digit + (digit == 0 ? 2 : 1), tail.size())));
            parts.push_back(m_link.parts == 1 ? whole() : joinPath(m_scope, "all_" + stack));
            const std::string numbered = escapePattern(tail.substr(0, digit)) + std::string(countingIndex) +
                                         escapePattern(tail.substr(digit + 1));
            steps.push_back(step(true, parts.back(), {numbered}, slices));
        }
        if (m_link.parts > 1) {
            Keys patterns;
            std::ranges::transform(parts, std::back_inserter(patterns),
                                   [this](const std::string& part) { return patternOf(part); });
            steps.insert(m_splits ? steps.begin() : steps.end(), step(false, whole(), patterns, parts));
        }
        return steps;
    }

    /// What each item is called before the steps.
    Keys goals;

private:
    std::string patternOf(std::string_view key) const { return escapePattern(relativePath(key, m_scope)); }

    Regroup step(bool stacks, const std::string& one, const Keys& patterns, const Keys& several) const
    {
        const int64_t dim = !stacks && m_link.isStacked ? 1 : 0;
        if (m_splits) {
            return {{SplitRule{.unstack = stacks, .dim = dim, .sizes = m_sizes, .groups = m_link.groups}},
                    m_scope,
                    {patternOf(one)},
                    patterns,
                    {one},
                    several};
        }
        return {{JoinRule{.stack = stacks, .dim = dim, .groups = m_link.groups}},
                m_scope,
                patterns,
                {patternOf(one)},
                several,
                {one}};
    }

    const Link& m_link;
    bool m_splits;
    Keys m_targets;
    std::string m_scope;
    Shape m_sizes;
};

/// Writes one rule for all the layers that need the same step.
class RegroupWriter {
public:
    RegroupWriter(std::vector<Regroup> steps, Keys& names) : m_steps(std::move(steps)), m_names(names) {}

    Rules run()
    {
        Rules rules;
        while (!m_steps.empty()) {
            // A copy, since writing a rule removes its steps.
            const Regroup example = m_steps[0];
            const std::string general = example.scope.empty() ? "" : allLayersPattern(example.scope, false).substr(1);
            const auto segments = general.empty() ? std::vector<std::string_view>() : split(general, '.');
            Keys contexts;
            for (size_t size = example.from[0].starts_with('{') ? 1 : 0; size < std::min<size_t>(segments.size(), 4);
                 ++size) {
                contexts.push_back(fmt::format("{}", fmt::join(std::span(segments).last(size), ".")));
            }
            contexts.insert(contexts.end(), {"^" + general, "^" + escapePattern(example.scope)});
            const bool isWritten = std::ranges::any_of(contexts, [&](const std::string& context) {
                return tryRule(example, context, true, rules) || tryRule(example, context, false, rules);
            });
            if (!isWritten) {
                m_steps.erase(m_steps.begin());
            }
        }
        return rules;
    }

private:
    /// Without the role that all end in, so that a rule takes weight and bias. Unchanged if they have none.
    static std::pair<Keys, Keys> modulesOf(const Regroup& step)
    {
        std::pair result(step.from, step.to);
        const std::string role = "." + std::string(lastSegment(step.from[0]));
        const auto hasRole = [&role](const std::string& pattern) { return pattern.ends_with(role); };
        if (std::ranges::all_of(step.from, hasRole) && std::ranges::all_of(step.to, hasRole)) {
            for (Keys* patterns : {&result.first, &result.second}) {
                std::ranges::for_each(*patterns,
                                      [&role](std::string& pattern) { pattern.resize(pattern.size() - role.size()); });
            }
        }
        return result;
    }

    static Rule withoutSizes(Rule rule)
    {
        if (auto* split = std::get_if<SplitRule>(&rule.action)) {
            split->sizes.clear();
        }
        return rule;
    }

    bool tryRule(const Regroup& example, const std::string& context, bool byModule, Rules& rules)
    {
        const auto patternsOf = [byModule](const Regroup& step) {
            return byModule ? modulesOf(step) : std::pair(step.from, step.to);
        };
        const auto shape = patternsOf(example);
        auto [from, to] = shape;
        const std::string_view bare = std::string_view(context).substr(context.starts_with('^') ? 1 : 0);
        std::vector<std::unique_ptr<const Pattern>> compiled;
        for (std::string& pattern : from) {
            pattern = (context.starts_with('^') ? "^" : "") + joinPath(bare, pattern);
            compiled.push_back(compilePattern(Syntax::Segments, pattern));
        }
        std::ranges::for_each(to, [bare](std::string& pattern) { pattern = joinPath(bare, pattern); });
        const auto matches = [&compiled](const std::string& key) {
            return std::ranges::any_of(compiled, [&key](const auto& pattern) { return pattern->matches(key); });
        };
        const auto isCovered = [&](const Regroup& step) {
            return withoutSizes(step.kind) == withoutSizes(example.kind) && patternsOf(step) == shape &&
                   matches(step.used[0]);
        };

        std::unordered_set<std::string> used;
        Keys made;
        Rule rule = example.kind;
        for (const Regroup& step : m_steps) {
            if (isCovered(step)) {
                used.insert(step.used.begin(), step.used.end());
                made.insert(made.end(), step.made.begin(), step.made.end());
                rule = step.kind == example.kind ? rule : withoutSizes(rule);
            }
        }
        if (used.empty() || std::ranges::any_of(m_names, [&](const std::string& name) {
                return !used.contains(name) && matches(name);
            })) {
            return false;
        }
        if (auto* split = std::get_if<SplitRule>(&rule.action)) {
            split->from = from[0];
            split->to = to;
        } else {
            std::get<JoinRule>(rule.action).from = from;
            std::get<JoinRule>(rule.action).to = to[0];
        }
        rules.push_back(std::move(rule));
        std::erase_if(m_steps, isCovered);
        std::erase_if(m_names, [&used](const std::string& name) { return used.contains(name); });
        m_names.insert(m_names.end(), made.begin(), made.end());
        return true;
    }

    std::vector<Regroup> m_steps;
    Keys& m_names;
};

/// Keys that need a transform, by the transform.
class Transforms {
public:
    void add(const Link& link, const std::string& key, const Recipe& tensor)
    {
        if (link.change == Change::None) {
            return;
        }
        const Transform transform = link.change == Change::Reshaped ? Transform(Reshape{})
                                    : link.change == Change::Resized
                                        ? Transform(Resize{.padding = link.padding})
                                        : Transform(tensor.shape().size() == 3 ? Transpose{{1, 2}} : Transpose{});
        const auto same = std::ranges::find(m_keys, transform, &std::pair<Transform, Keys>::first);
        (same == m_keys.end() ? m_keys.emplace_back(transform, Keys()) : *same).second.push_back(key);
    }

    void writeTo(Rules& rules, const Keys& names) const
    {
        for (const auto& [transform, keys] : m_keys) {
            const std::unordered_set<std::string_view> wanted(keys.begin(), keys.end());
            Keys others;
            std::ranges::copy_if(names, std::back_inserter(others),
                                 [&wanted](const std::string& name) { return !wanted.contains(name); });
            std::ranges::move(rulesFor({TransformRule{.transform = transform}}, keys, others),
                              std::back_inserter(rules));
        }
    }

private:
    std::vector<std::pair<Transform, Keys>> m_keys;
};

Rule copyRule(const std::string& from, const std::string& to, const Keys& names)
{
    const auto isSibling = [&from](const std::string& name) {
        return name != from && isWithin(name, parentPath(from));
    };
    const bool byModule =
        lastSegment(from) == lastSegment(to) && !parentPath(from).empty() && std::ranges::none_of(names, isSibling);
    return {MapRule{.from = exactPattern(byModule ? parentPath(from) : from, !byModule),
                    .to = escapePattern(byModule ? parentPath(to) : to),
                    .copy = true}};
}

} // namespace

RuleWriter::RuleWriter(const Pairing& pairing) : m_pairing(&pairing)
{
    std::ranges::transform(pairing.items(), std::back_inserter(m_names), &Item::key);
}

Rules RuleWriter::write(const std::vector<Link>& links)
{
    ModelKeys modelKeys;
    for (const NamedTensor& target : m_pairing->targets()) {
        modelKeys.emplace(target.key, target.tensor.get());
    }
    std::vector<Renaming> keys;
    for (size_t item = 0; item < m_names.size(); ++item) {
        const Tensor& tensor = m_pairing->items()[item].tensor;
        const bool isPlaced = modelKeys.contains(m_names[item]) && modelKeys[m_names[item]]->admits(tensor->shape());
        keys.push_back({m_names[item], isPlaced ? m_names[item] : "", isPlaced ? Need::Either : Need::Stay, tensor});
    }
    for (const std::string& key : m_made) {
        keys.push_back({key, key, Need::Either});
    }
    const auto aim = [&](const Link& link, Need need) {
        const Keys goals = link.isSimple() ? Keys{m_pairing->targets()[link.targets[0]].key}
                                           : Route(link, *m_pairing, modelKeys).goals;
        for (size_t i = 0; i < goals.size() && !link.isCopy && !m_names[link.items[i]].empty(); ++i) {
            const bool loads = link.isSimple() && link.change == Change::None;
            keys[link.items[i]].goal = goals[i];
            keys[link.items[i]].need = need == Need::Later && !loads ? Need::Either : need;
        }
    };
    std::unordered_set<size_t> fed;
    for (const Link& link : links) {
        fed.insert(link.targets.begin(), link.targets.end());
    }
    for (const Lead& lead : m_pairing->leads()) {
        for (const Link& link : lead.options.empty() ? std::vector<Link>() : lead.options[0].links) {
            if (!fed.contains(link.targets[0])) {
                aim(link, lead.confidence == Confidence::Certain ? Need::Either : Need::Later);
            }
        }
    }
    std::ranges::for_each(links, [&](const Link& link) { aim(link, Need::Now); });
    Rules rules = writeRenames(keys, modelKeys, [this] { m_pairing->checkStop(); });

    Keys names;
    std::ranges::transform(keys, std::back_inserter(names), &Renaming::name);
    std::copy_n(names.begin(), m_names.size(), m_names.begin());
    Transforms before;
    Transforms after;
    std::array<std::vector<Regroup>, 2> rounds;
    for (const Link& link : links) {
        const Recipe& whole = link.items.size() == 1 ? *m_pairing->items()[link.items[0]].tensor
                                                     : *m_pairing->targets()[link.targets[0]].tensor;
        if (link.isSimple()) {
            after.add(link, m_pairing->targets()[link.targets[0]].key, whole);
            continue;
        }
        const Route route(link, *m_pairing, modelKeys);
        (route.splits() ? before : after).add(link, route.whole(), whole);
        const std::vector<Regroup> steps = route.steps();
        for (size_t i = 0; i < steps.size(); ++i) {
            rounds[(route.splits() ? i > 0 : i > 0 && i + 1 == steps.size()) ? 1 : 0].push_back(steps[i]);
        }
        std::ranges::for_each(link.items, [this](size_t item) { m_names[item].clear(); });
        std::ranges::for_each(link.targets,
                              [this](size_t target) { m_made.push_back(m_pairing->targets()[target].key); });
    }
    before.writeTo(rules, names);
    for (std::vector<Regroup>& round : rounds) {
        std::ranges::move(RegroupWriter(std::move(round), names).run(), std::back_inserter(rules));
    }
    after.writeTo(rules, names);
    for (const Link& link : links) {
        if (const std::string& target = m_pairing->targets()[link.targets[0]].key; link.isCopy) {
            const std::string& source = m_names[link.items[0]];
            rules.push_back(copyRule(source.empty() ? m_pairing->targets()[link.original].key : source, target, names));
            names.push_back(m_made.emplace_back(target));
        }
    }
    return rules;
}

Rules RuleWriter::drop(const std::vector<size_t>& items)
{
    const std::unordered_set<size_t> chosen(items.begin(), items.end());
    Keys wanted;
    Keys others = m_made;
    for (size_t item = 0; item < m_names.size(); ++item) {
        if (!m_names[item].empty()) {
            chosen.contains(item) ? wanted.push_back(std::exchange(m_names[item], {}))
                                  : others.push_back(m_names[item]);
        }
    }
    return rulesFor({DropRule{}}, wanted, others);
}

Rules RuleWriter::keep(const std::vector<size_t>& targets) const
{
    const std::unordered_set<size_t> chosen(targets.begin(), targets.end());
    Keys wanted;
    Keys others;
    for (size_t target = 0; target < m_pairing->targets().size(); ++target) {
        (chosen.contains(target) ? wanted : others).push_back(m_pairing->targets()[target].key);
    }
    return rulesFor({KeepRule{}}, wanted, others);
}

Rules rulesFor(const Rule& kind, const std::vector<std::string>& wanted, std::vector<std::string> others)
{
    Rules rules;
    for (const std::string& pattern : patternsFor(wanted, std::move(others))) {
        std::visit(
            [&pattern](auto& action) {
                if constexpr (requires { action.keys; }) {
                    action.keys = pattern;
                }
            },
            rules.emplace_back(kind).action);
    }
    return mergeAlternatives(std::move(rules), [](const Rules& /*merged*/) { return true; });
}

} // namespace ckptscope::suggest
