#include "core/suggest/renames.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remap/generalise.h"
#include "core/suggest/edits.h"
#include "core/tensor/node.h"

#include <re2/re2.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace ckptscope::suggest {
namespace {

using Need = Renaming::Need;

constexpr size_t mostRules = 200;

/// The segments to remove and to add.
size_t distance(std::string_view from, std::string_view to)
{
    const auto first = split(from, '.');
    const auto second = split(to, '.');
    std::vector<size_t> shared(second.size() + 1);
    for (const std::string_view segment : first) {
        for (size_t j = 0, diagonal = 0; j < second.size(); ++j) {
            diagonal =
                std::exchange(shared[j + 1], segment == second[j] ? diagonal + 1 : std::max(shared[j], shared[j + 1]));
        }
    }
    return first.size() + second.size() - 2 * shared.back();
}

struct Outcome {
    MapRule rule;
    std::vector<std::pair<size_t, std::string>> renamed;
    /// Of the keys that need it now, how many it brings nearer, and by how much.
    std::pair<int64_t, size_t> gain;
};

class Renamer {
public:
    Renamer(std::vector<Renaming>& keys, const ModelKeys& modelKeys) : m_keys(keys), m_modelKeys(modelKeys) {}

    Rules run(const std::function<void()>& checkStop)
    {
        Rules rules;
        // A key whose goal is still taken may get there once another has moved.
        std::vector<bool> isStuck(m_keys.size());
        for (size_t failures = 0; rules.size() < mostRules && failures < mostRules;) {
            checkStop();
            const auto example = nextExample(isStuck);
            if (!example) {
                break;
            }
            if (auto best = bestFor(*example)) {
                for (auto& [index, name] : best->renamed) {
                    m_keys[index].name = std::move(name);
                }
                rules.push_back({best->rule});
                isStuck.assign(m_keys.size(), false);
            } else {
                isStuck[*example] = true;
                ++failures;
            }
        }
        return rules;
    }

private:
    /// From left to right, so that scopes are renamed before what they hold.
    std::optional<size_t> nextExample(const std::vector<bool>& isStuck) const
    {
        std::optional<std::pair<ptrdiff_t, size_t>> best;
        for (size_t i = 0; i < m_keys.size(); ++i) {
            if (const auto& [name, goal, need, tensor] = m_keys[i]; need == Need::Now && name != goal && !isStuck[i]) {
                const std::pair place(std::count(name.begin(), std::ranges::mismatch(name, goal).in1, '.'), i);
                best = std::min(best.value_or(place), place);
            }
        }
        return best ? std::optional(best->second) : std::nullopt;
    }

    std::optional<Outcome> bestFor(size_t example)
    {
        m_byName.clear();
        for (size_t i = 0; i < m_keys.size(); ++i) {
            m_byName.emplace(m_keys[i].name, i);
        }
        std::optional<Outcome> best;
        for (const std::vector<MapRule>& ladder : editsFor(m_keys, example)) {
            for (const MapRule& rule : ladder) {
                if (auto outcome = tryOut(rule, example)) {
                    if (!best || outcome->gain > best->gain) {
                        best = std::move(outcome);
                    }
                    break;
                }
            }
        }
        return best;
    }

    /// Unset unless the rule brings every key that it touches nearer to its goal, and keeps them all apart.
    std::optional<Outcome> tryOut(const MapRule& rule, size_t example) const
    {
        Outcome outcome{rule, {}, {}};
        try {
            const auto pattern = compilePattern(rule.syntax, rule.from, rule.to);
            if (!pattern->matches(m_keys[example].name)) {
                return std::nullopt;
            }
            for (size_t turn = 0; turn < m_keys.size(); ++turn) {
                const size_t index = (example + turn) % m_keys.size();
                if (auto name = pattern->rewrite(m_keys[index].name);
                    name && *name != m_keys[index].name && !m_keys[index].name.empty()) {
                    if (!allows(m_keys[index], *name, outcome)) {
                        return std::nullopt;
                    }
                    outcome.renamed.emplace_back(index, std::move(*name));
                }
            }
        } catch (const Error&) {
            return std::nullopt;
        }
        return outcome.gain.first > 0 && keepsApart(outcome) ? std::optional(std::move(outcome)) : std::nullopt;
    }

    bool allows(const Renaming& key, const std::string& name, Outcome& outcome) const
    {
        const auto wanted = m_modelKeys.find(name);
        const bool loads = wanted != m_modelKeys.end() && (!key.tensor || wanted->second->admits(key.tensor->shape()));
        if (key.need == Need::Stay) {
            return !name.empty() && !loads;
        }
        const size_t before = distance(key.name, key.goal);
        const size_t after = distance(name, key.goal);
        if (after >= before || (after == 0 ? key.need == Need::Later : key.need != Need::Now && loads)) {
            return false;
        }
        // A weight that lost its module's name would have to be told from its neighbours' by other means.
        if (name != key.goal && lastSegment(name) == lastSegment(key.goal) &&
            isWithin(parentPath(parentPath(key.goal)), parentPath(name)) &&
            lastSegment(parentPath(name)) != lastSegment(parentPath(key.name))) {
            return false;
        }
        // No rule may write what a later one would have to correct.
        const auto changed = name.end() - static_cast<ptrdiff_t>(sharedSuffixLength(name, key.name));
        const bool isRight = changed <= std::ranges::mismatch(name, key.goal).in1;
        if (!isRight && std::ranges::mismatch(key.name, name).in1 <= std::ranges::mismatch(key.name, key.goal).in1) {
            return false;
        }
        if (key.need == Need::Now && isRight) {
            ++outcome.gain.first;
            outcome.gain.second += before - after;
        }
        return true;
    }

    bool keepsApart(Outcome& outcome) const
    {
        std::unordered_set<size_t> moved;
        std::unordered_set<std::string_view> names;
        for (const auto& [index, name] : outcome.renamed) {
            moved.insert(index);
        }
        for (const auto& [index, name] : outcome.renamed) {
            const auto holder = m_byName.find(name);
            const bool isTaken = holder != m_byName.end() && !moved.contains(holder->second);
            // A namesake of the wrong shape gives way.
            const bool displaces = isTaken && m_keys[holder->second].need == Need::Stay && name == m_keys[index].goal;
            if (!names.insert(name).second || (isTaken && !displaces)) {
                return false;
            }
            outcome.rule.replace = outcome.rule.replace || displaces;
        }
        return true;
    }

    std::vector<Renaming>& m_keys;
    const ModelKeys& m_modelKeys;
    std::unordered_map<std::string_view, size_t> m_byName;
};

/// The texts of a rule that alternatives can stand in.
std::vector<std::string*> patternsIn(Rule& rule)
{
    using Texts = std::vector<std::string*>;
    return std::visit(
        Overloaded{[](MapRule& map) { return Texts{&map.from, &map.to}; },
                   [](DropRule& drop) { return Texts{&drop.keys}; }, [](KeepRule& keep) { return Texts{&keep.keys}; },
                   [](TransformRule& each) { return Texts{&each.keys}; }, [](auto& /*other*/) { return Texts(); }},
        rule.action);
}

/// Unset unless the rules are the same but for one word of each pattern.
std::optional<Rule> merged(Rules rules)
{
    Rule result = rules[0];
    const std::vector<std::string*> texts = patternsIn(result);
    for (size_t place = 0; place < texts.size(); ++place) {
        std::vector<std::string> options;
        for (Rule& rule : rules) {
            options.push_back(rule.action.index() == result.action.index() ? std::exchange(*patternsIn(rule)[place], {})
                                                                           : "(");
        }
        const bool areSame = std::ranges::count(options, options[0]) == std::ssize(options);
        const auto text = areSame && place > 0 ? std::optional(options[0]) : alternativesOf(options);
        if (!text) {
            return std::nullopt;
        }
        *texts[place] = *text;
    }
    // With no word in common, they read better apart.
    const bool sharesText = std::ranges::any_of(
        texts, [](const std::string* text) { return !RE2::FullMatch(*text, R"(\^?\([^()]*\)\$?)"); });
    return !texts.empty() && (sharesText || texts.size() == 1) &&
                   std::ranges::count(rules, rules[0]) == std::ssize(rules)
               ? std::optional(result)
               : std::nullopt;
}

} // namespace

Rules writeRenames(std::vector<Renaming>& keys, const ModelKeys& modelKeys, const std::function<void()>& checkStop)
{
    const std::vector<Renaming> before = keys;
    const auto givesTheSame = [&](const Rules& rules) {
        std::vector<std::unique_ptr<const Pattern>> patterns;
        for (const Rule& rule : rules) {
            const auto& map = std::get<MapRule>(rule.action);
            patterns.push_back(compilePattern(map.syntax, map.from, map.to));
        }
        return std::ranges::equal(before, keys, [&](const Renaming& start, const Renaming& end) {
            std::string name = start.name;
            for (const auto& pattern : patterns) {
                name = pattern->rewrite(name).value_or(name);
            }
            return start.name.empty() || name == end.name;
        });
    };
    return mergeAlternatives(Renamer(keys, modelKeys).run(checkStop), givesTheSame);
}

Rules mergeAlternatives(Rules rules, const std::function<bool(const Rules&)>& stillHolds)
{
    constexpr size_t mostAlternatives = 6;
    for (size_t first = 0; first < rules.size(); ++first) {
        Rules group{rules[first]};
        Rules shorter(rules.begin(), rules.begin() + static_cast<ptrdiff_t>(first) + 1);
        for (size_t other = first + 1; other < rules.size(); ++other) {
            group.push_back(rules[other]);
            if (const auto one = group.size() <= mostAlternatives ? merged(group) : std::nullopt) {
                shorter[first] = *one;
            } else {
                group.pop_back();
                shorter.push_back(rules[other]);
            }
        }
        try {
            rules = group.size() > 1 && stillHolds(shorter) ? shorter : rules;
        } catch (const Error&) { // in the new order an index came out negative
            continue;
        }
    }
    return rules;
}

std::vector<std::string> patternsFor(const std::vector<std::string>& wanted, std::vector<std::string> others)
{
    std::vector<std::string> patterns;
    std::vector<std::string_view> left(wanted.begin(), wanted.end());
    while (!left.empty() && patterns.size() < mostRules) {
        std::pair<int64_t, std::string> best;
        for (const std::string& text : selectorsFor(left[0], left)) {
            const auto pattern = compilePattern(Syntax::Segments, text);
            const auto matches = [&pattern](std::string_view key) { return pattern->matches(key); };
            if (const auto count = matches(left[0]) ? std::ranges::count_if(left, matches) : 0;
                count > best.first && std::ranges::none_of(others, matches)) {
                best = {count, text};
            }
        }
        if (best.first == 0) {
            left.erase(left.begin());
            continue;
        }
        const auto pattern = compilePattern(Syntax::Segments, patterns.emplace_back(best.second));
        const auto covered =
            std::ranges::stable_partition(left, [&pattern](std::string_view key) { return !pattern->matches(key); });
        others.insert(others.end(), covered.begin(), covered.end());
        left.erase(covered.begin(), covered.end());
    }
    return patterns;
}

} // namespace ckptscope::suggest
