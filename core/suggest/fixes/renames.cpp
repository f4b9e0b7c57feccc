#include "core/suggest/fixes/renames.h"

#include "core/io/error.h"
#include "core/suggest/fixes/edits.h"
#include "core/text/strings.h"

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

} // namespace ckptscope::suggest
