#include "core/remap/rule.h"

#include "core/remap/rule_json.h"
#include "core/remap/rules/kinds.h"
#include "core/remap/sources.h"

#include <fmt/format.h>

namespace ckptscope {

bool CustomRule::operator==(const CustomRule& other) const
{
    return kind == other.kind && ruleJson({*this}) == ruleJson({other});
}

std::string_view kindName(const Rule& rule)
{
    return kindOf(rule).name;
}

std::string describe(const Rule& rule)
{
    return kindOf(rule).describe(rule.action) +
           (rule.source.empty() ? "" : fmt::format(", in {}{}", sourceMark, rule.source));
}

void validate(const Rule& rule)
{
    apply::require(rule.source.empty() ||
                       (kindName(rule) != "source" && kindName(rule) != "keep" && kindName(rule) != "average"),
                   "a rule of this kind is not for one source");
    if (const RuleKind& kind = kindOf(rule); kind.check) {
        kind.check(rule.action);
    }
}

bool changesTensors(const Rule& rule)
{
    return kindOf(rule).changesTensors;
}

} // namespace ckptscope
