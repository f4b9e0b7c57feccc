#include "core/suggest/questions/matched_keys.h"

#include "core/suggest/fixes/selectors.h"
#include "core/suggest/questions/codebases.h"

#include <algorithm>

namespace ckptscope::suggest {

MatchedKeys::MatchedKeys(const Plan& plan)
    : m_plan(plan), m_architectures(plan.model.get(), plan.checkpoint.get()), m_ported(portedTargets(plan))
{
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        if (const Target& target = plan.targets[index]; target.status == Status::Matched && !target.sources.empty()) {
            m_all.push_back(index);
        }
    }
}

const Meaning& MatchedKeys::meaningOf(std::string_view name)
{
    const auto known = m_meanings.find(name);
    return known != m_meanings.end() ? known->second : m_meanings[name] = Lexicon::get().meaningOf(name);
}

std::vector<std::string> MatchedKeys::keysInPlay() const
{
    std::vector<std::string> keys;
    keys.reserve(m_plan.targets.size());
    std::ranges::transform(m_plan.targets, std::back_inserter(keys), &Target::key);
    for (const SourceFate& fate : m_plan.sources) {
        if (fate.targets.empty() && fate.finalKey) {
            keys.push_back(*fate.finalKey);
        }
    }
    return keys;
}

Rules MatchedKeys::rulesOn(const std::vector<size_t>& targets, const Transform& transform) const
{
    return rulesOn(targets, Rule{TransformRule{.transform = transform}});
}

bool MatchedKeys::isRearranged(const Target& target) const
{
    return stageWith<op::Cut, op::Concat>(target.stage) || hasRule(target, "regroup");
}

bool MatchedKeys::hasRule(const Target& target, std::string_view kind) const
{
    return std::ranges::any_of(target.rules, [&](size_t rule) { return kindName(m_plan.rules[rule]) == kind; });
}

Rules MatchedKeys::rulesOn(const std::vector<size_t>& targets, const Rule& kind) const
{
    std::vector<std::string> keys = keysInPlay();
    std::vector<std::string> wanted;
    std::vector<std::string> others;
    others.reserve(keys.size());
    for (size_t index = 0; index < keys.size(); ++index) {
        (std::ranges::binary_search(targets, index) ? wanted : others).push_back(std::move(keys[index]));
    }
    return rulesFor(kind, wanted, std::move(others));
}

void MatchedKeys::ask(Cause cause, std::string why, std::vector<size_t> targets, std::vector<Fix> fixes)
{
    m_questions.push_back({cause, Confidence::Question, std::move(why), std::move(targets), {}, std::move(fixes)});
}

std::string_view moduleName(std::string_view key)
{
    const std::string_view module = Lexicon::get().moduleOf(key);
    const std::string_view name = lastSegment(module);
    return name == "base_layer" || Lexicon::get().wrappers.contains(name) ? lastSegment(parentPath(module)) : name;
}

Fix leaving(std::string label)
{
    return {std::move(label)};
}

} // namespace ckptscope::suggest
