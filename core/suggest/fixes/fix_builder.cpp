#include "core/suggest/fixes/fix_builder.h"

#include "core/io/error.h"
#include "core/remap/lean_plan.h"

#include <algorithm>
#include <unordered_map>

namespace ckptscope::suggest {

using Indices = std::vector<size_t>;

std::optional<Fix> FixBuilder::add(const Option& option)
{
    m_pairing.checkStop();
    try {
        return build(option);
    } catch (const Error&) {
        return std::nullopt; // no pattern spells some keys, such as one that ends in a dot
    }
}

std::optional<Fix> FixBuilder::build(const Option& option)
{
    Fix fix = option.fix;
    RuleWriter writer = m_writer;
    if (!option.dropped.empty()) {
        fix.rules = writer.drop(option.dropped);
    }
    for (const Rules& more : {option.links.empty() ? Rules() : writer.write(option.links),
                              option.kept.empty() ? Rules() : writer.keep(option.kept)}) {
        fix.rules.insert(fix.rules.end(), more.begin(), more.end());
    }
    if (fix.rules.empty() || !isRunnable(fix)) {
        return fix;
    }
    auto after =
        std::make_shared<const Plan>(makeLeanPlan(m_plan->checkpoint, m_plan->model, fix.appliedTo(m_plan->rules)));
    fix.effect = effectOf(*m_plan, *after);
    if (!fix.position && (fix.effect.broken > 0 || !loadsAsLinked(*after, option))) {
        return std::nullopt;
    }
    m_writer = std::move(writer);
    m_owned = std::move(after);
    m_plan = m_owned.get();
    return fix;
}

bool FixBuilder::loadsAsLinked(const Plan& after, const Option& option) const
{
    std::unordered_map<size_t, Indices> expected;
    const auto note = [&](const std::vector<Link>& links) {
        for (const Link& link : links) {
            Indices sources;
            for (const size_t item : link.items) {
                std::ranges::copy(m_pairing.items()[item].sources, std::back_inserter(sources));
            }
            std::ranges::for_each(link.targets, [&](size_t target) { expected.emplace(target, sources); });
        }
    };
    note(option.links);
    for (const Explanation& explanation : m_pairing.explanations()) {
        if (explanation.confidence == Confidence::Certain) {
            note(explanation.options[0].links);
        }
    }
    for (size_t i = 0; i < after.targets.size(); ++i) {
        const Target& was = m_plan->targets[i];
        const Target& now = after.targets[i];
        if (now.status == Status::Matched && (was.status != Status::Matched || was.sources != now.sources) &&
            (!expected.contains(i) || expected[i] != now.sources)) {
            return false;
        }
    }
    return true;
}

} // namespace ckptscope::suggest
