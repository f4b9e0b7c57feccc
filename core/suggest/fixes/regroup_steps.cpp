#include "core/suggest/fixes/regroup_steps.h"

#include "core/remap/pointing/generalise.h"
#include "core/suggest/fixes/renames.h"
#include "core/suggest/outline/lexicon.h"
#include "core/suggest/outline/outline.h"

#include <algorithm>

namespace ckptscope::suggest {
namespace {

/// What a key's module is called, with what follows: "qkv.weight", "in_proj_weight".
std::string_view tailOf(std::string_view key)
{
    const std::string_view module = Lexicon::get().moduleOf(key);
    return relativePath(key, parentPath(module));
}

std::string_view scopeOf(std::string_view key)
{
    return key.substr(0, std::max<ptrdiff_t>(std::ssize(key) - std::ssize(tailOf(key)) - 1, 0));
}

std::string_view sharedScope(const Keys& keys)
{
    std::string_view scope = scopeOf(keys[0]);
    for (const std::string& key : keys) {
        scope = widenedToHold(scope, scopeOf(key));
    }
    return scope;
}

} // namespace

RegroupSteps::RegroupSteps(const Link& link, const Pairing& pairing, const ModelKeys& modelKeys)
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

std::vector<Regroup> RegroupSteps::steps() const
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
        const std::string numbered =
            escapePattern(tail.substr(0, digit)) + std::string(countingIndex) + escapePattern(tail.substr(digit + 1));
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

std::string RegroupSteps::patternOf(std::string_view key) const
{
    return escapePattern(relativePath(key, m_scope));
}

Regroup RegroupSteps::step(bool stacks, const std::string& one, const Keys& patterns, const Keys& several) const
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

} // namespace ckptscope::suggest
