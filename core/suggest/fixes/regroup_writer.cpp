#include "core/suggest/fixes/regroup_writer.h"

#include "core/remap/pointing/generalise.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace ckptscope::suggest {
namespace {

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

} // namespace

Rules writeRegroups(std::vector<Regroup> steps, Keys& names)
{
    return RegroupWriter(std::move(steps), names).run();
}

} // namespace ckptscope::suggest
