#include "core/remap/rules_file.h"

#include "core/io/error.h"
#include "core/io/json.h"

#include <fmt/format.h>

#include <array>
#include <set>

namespace ckptscope {
namespace {

constexpr int formatVersion = 1;
/// In the order of Syntax.
constexpr auto syntaxNames = std::to_array<std::string_view>({"segments", "prefix", "regex"});

[[noreturn]] void reject(std::string cause, std::string wayOut = {})
{
    throw Error(ErrorKind::BadRules, {}, std::move(cause), std::move(wayOut));
}

/// Reads a rule's fields, and notices those that nobody asked for: a misspelt one must not be ignored.
class Fields {
public:
    explicit Fields(const Json& object) : m_object(object) {}

    const Json& take(const std::string& name)
    {
        m_taken.insert(name);
        return member(m_object, name);
    }

    std::string text(const std::string& name, const std::optional<std::string>& fallback = std::nullopt)
    {
        const Json& value = take(name);
        if (!value.is_string() && !(value.is_null() && fallback)) {
            reject(fmt::format("it needs \"{}\" as a string", name));
        }
        return value.is_string() ? value.get<std::string>() : *fallback;
    }

    bool flag(const std::string& name, bool fallback)
    {
        const Json& value = take(name);
        if (!value.is_boolean() && !value.is_null()) {
            reject(fmt::format("\"{}\" must be true or false", name));
        }
        return value.is_boolean() ? value.get<bool>() : fallback;
    }

    Syntax syntax()
    {
        const auto* found = std::ranges::find(syntaxNames, text("syntax", "segments"));
        if (found == syntaxNames.end()) {
            reject(R"("syntax" must be "segments", "prefix" or "regex")");
        }
        return static_cast<Syntax>(found - syntaxNames.begin());
    }

    void requireAllTaken() const
    {
        for (const auto& [name, value] : m_object.items()) {
            if (!m_taken.contains(name)) {
                reject(fmt::format("it has the unknown field \"{}\"", name));
            }
        }
    }

private:
    const Json& m_object;
    std::set<std::string> m_taken;
};

ScopeMapRule parsePairs(const Json& pairs)
{
    const auto isPair = [](const Json& pair) {
        return pair.is_array() && pair.size() == 2 && pair[0].is_string() && pair[1].is_string();
    };
    if (!pairs.is_array() || !std::ranges::all_of(pairs, isPair)) {
        reject(R"(it needs "pairs" such as [["encoder.", "speech."], ["module.", ""]])");
    }
    ScopeMapRule rule;
    for (const Json& pair : pairs) {
        rule.pairs.push_back({pair[0].get<std::string>(), pair[1].get<std::string>()});
    }
    return rule;
}

Rule parseRule(const Json& json)
{
    Fields fields(json);
    Rule rule;
    const std::string kind = fields.text("rule");
    if (kind == "map" || kind == "copy") {
        rule.action = MapRule{fields.text("from"),
                              fields.text("to"),
                              fields.syntax(),
                              kind == "copy",
                              fields.flag("replace", false),
                              fields.flag("original", false)};
    } else if (kind == "drop") {
        rule.action = DropRule{fields.text("keys"), fields.syntax()};
    } else if (kind == "keep") {
        rule.action = KeepRule{fields.text("keys"), fields.syntax()};
    } else if (kind == "scope-map") {
        rule.action = parsePairs(fields.take("pairs"));
    } else {
        reject(fmt::format("there is no rule \"{}\"", kind), "The rules are map, copy, drop, keep and scope-map");
    }
    rule.enabled = fields.flag("enabled", true);
    rule.note = fields.text("note", "");
    fields.requireAllTaken();
    validate(rule);
    return rule;
}

Json ruleJson(const Rule& rule)
{
    Json json{{"rule", kindName(rule)}};
    const auto setUnless = [&json](const char* name, const Json& value, const Json& usual) {
        if (value != usual) {
            json[name] = value;
        }
    };
    const auto setSyntax = [&](Syntax syntax) {
        setUnless("syntax", syntaxNames[static_cast<size_t>(syntax)], syntaxNames[0]);
    };
    std::visit(Overloaded{[&](const MapRule& map) {
                              json["from"] = map.from;
                              json["to"] = map.to;
                              setSyntax(map.syntax);
                              setUnless("replace", map.replace, false);
                              setUnless("original", map.original, false);
                          },
                          [&](const ScopeMapRule& scopeMap) {
                              json["pairs"] = Json::array();
                              for (const auto& [source, target] : scopeMap.pairs) {
                                  json["pairs"].push_back(Json::array({source, target}));
                              }
                          },
                          [&](const auto& exclusion) {
                              json["keys"] = exclusion.keys;
                              setSyntax(exclusion.syntax);
                          }},
               rule.action);
    setUnless("enabled", rule.enabled, true);
    setUnless("note", rule.note, "");
    return json;
}

} // namespace

Rules readRules(const ByteSource& source)
{
    const Json json = readJson(source);
    const Json& version = member(json, "version");
    if (version.is_number_integer() && version > formatVersion) {
        throw Error(ErrorKind::BadRules, source.name(),
                    fmt::format("it is a rules file of version {}, and this ckptscope reads version {}",
                                inlineJson(version), formatVersion),
                    "Use a newer ckptscope");
    }
    if (version != formatVersion || !member(json, "rules").is_array()) {
        throw Error(ErrorKind::BadRules, source.name(), "it is not a rules file",
                    R"(One looks like {"version": 1, "rules": [{"rule": "map", "from": "blocks", "to": "layers"}]})");
    }
    Rules rules;
    for (const Json& each : member(json, "rules")) {
        try {
            rules.push_back(parseRule(each));
        } catch (const Error& error) {
            throw Error(ErrorKind::BadRules, source.name(), fmt::format("rule {}: {}", rules.size() + 1, error.cause()),
                        error.wayOut().empty() ? "Correct that rule; docs/rules.md describes each" : error.wayOut());
        }
    }
    return rules;
}

std::string rulesText(const Rules& rules)
{
    Json list = Json::array();
    std::ranges::transform(rules, std::back_inserter(list), ruleJson);
    return formatJson({{"version", formatVersion}, {"rules", std::move(list)}}, 2);
}

} // namespace ckptscope
