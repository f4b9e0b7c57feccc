#include "core/remap/rule.h"

#include "core/io/error.h"
#include "core/remap/funasr.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

std::string patternText(const std::string& text, Syntax syntax)
{
    return syntax == Syntax::Regex ? "/" + text + "/" : syntax == Syntax::Prefix ? text + "…" : text;
}

} // namespace

std::string_view kindName(const Rule& rule)
{
    return std::visit(Overloaded{[](const MapRule& map) { return map.copy ? "copy" : "map"; },
                                 [](const DropRule&) { return "drop"; }, [](const KeepRule&) { return "keep"; },
                                 [](const ScopeMapRule&) { return "scope-map"; }},
                      rule.action);
}

std::string describe(const Rule& rule)
{
    return std::visit(Overloaded{[](const MapRule& map) {
                                     return fmt::format("{}{} → {}{}", patternText(map.from, map.syntax),
                                                        map.original ? " as saved" : "",
                                                        map.to.empty() ? "(nothing)" : map.to,
                                                        map.replace ? ", replacing" : "");
                                 },
                                 [](const ScopeMapRule& scopeMap) { return scopeMapText(scopeMap); },
                                 [](const auto& exclusion) { return patternText(exclusion.keys, exclusion.syntax); }},
                      rule.action);
}

void validate(const Rule& rule)
{
    std::visit(Overloaded{[](const MapRule& map) {
                              if (map.original && !map.copy) {
                                  throw Error(ErrorKind::BadRules, {}, "only a copy can take the keys as saved");
                              }
                              compilePattern(map.syntax, map.from, map.to);
                          },
                          [](const ScopeMapRule&) {},
                          [](const auto& exclusion) { compilePattern(exclusion.syntax, exclusion.keys); }},
               rule.action);
}

} // namespace ckptscope
