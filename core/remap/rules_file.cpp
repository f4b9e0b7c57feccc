#include "core/remap/rules_file.h"

#include "core/io/error.h"
#include "core/io/json.h"
#include "core/remap/rule_json.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

constexpr int formatVersion = 1;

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
    const auto placeOf = [&json](const char* name) {
        return static_cast<size_t>(std::distance(json.begin(), json.find(name)));
    };
    if (!version.is_null() && version != formatVersion && json.contains("rules")) {
        throw Error(
            ErrorKind::BadRules, source.name(),
            fmt::format("line {}: the version is {}", lineInJson(source, {placeOf("version")}), inlineJson(version)),
            fmt::format("Write the number {}, with no quotes", formatVersion));
    }
    if (version != formatVersion || !member(json, "rules").is_array()) {
        throw Error(ErrorKind::BadRules, source.name(),
                    member(json, "rules").is_array() ? R"(it is not a rules file, as it lacks "version")"
                                                     : "it is not a rules file",
                    R"(One looks like {"version": 1, "rules": [{"rule": "map", "from": "blocks", "to": "layers"}]})");
    }
    Rules rules;
    for (const Json& each : member(json, "rules")) {
        try {
            rules.push_back(parseRule(each, std::filesystem::path(source.name()).parent_path()));
        } catch (const Error& error) {
            throw Error(ErrorKind::BadRules, source.name(),
                        fmt::format("line {}, rule {}: {}", lineInJson(source, {placeOf("rules"), rules.size()}),
                                    rules.size() + 1, error.cause()),
                        error.wayOut().empty() ? "Correct that rule; docs/rules.md describes each" : error.wayOut());
        }
    }
    return rules;
}

std::string rulesText(const Rules& rules, const std::filesystem::path& folder)
{
    Json list = Json::array();
    std::ranges::transform(rules, std::back_inserter(list),
                           [&folder](const Rule& rule) { return ruleJson(rule, folder); });
    return formatJson({{"version", formatVersion}, {"rules", std::move(list)}}, 2);
}

} // namespace ckptscope
