#include "core/remap/rules_file.h"

#include "core/io/error.h"
#include "core/remap/decided_rules.h"
#include "core/remap/rule_json.h"
#include "core/text/json.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

constexpr int formatVersion = 1;

Decisions decisionsIn(const Json& list)
{
    Decisions decisions;
    for (const Json& each : list) {
        const auto text = [&each](std::string_view name) {
            return member(each, name).is_string() ? member(each, name).get<std::string>() : "";
        };
        if (!text("about").empty() && !text("fingerprint").empty()) {
            decisions.push_back({text("about"), text("keys"), text("answer"), text("fingerprint")});
        }
    }
    return decisions;
}

} // namespace

Rules readRules(const ByteSource& source)
{
    return readDecidedRules(source).rules;
}

DecidedRules readDecidedRules(const ByteSource& source)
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
    return {std::move(rules), decisionsIn(member(json, "decisions"))};
}

std::string rulesText(const Rules& rules, const std::filesystem::path& folder)
{
    return decidedRulesText({rules}, folder);
}

std::string decidedRulesText(const DecidedRules& file, const std::filesystem::path& folder)
{
    Json json{{"version", formatVersion}, {"rules", Json::array()}};
    std::ranges::transform(file.rules, std::back_inserter(json["rules"]),
                           [&folder](const Rule& rule) { return ruleJson(rule, folder); });
    for (const auto& [about, keys, answer, fingerprint] : file.decisions) {
        json["decisions"].push_back(
            {{"about", about}, {"keys", keys}, {"answer", answer}, {"fingerprint", fingerprint}});
    }
    return formatJson(json, 2);
}

void record(Decisions& decisions, Decision decision)
{
    std::erase_if(decisions, [&decision](const Decision& each) {
        return each.about == decision.about &&
               (each.fingerprint == decision.fingerprint || (!each.keys.empty() && each.keys == decision.keys));
    });
    decisions.push_back(std::move(decision));
}

} // namespace ckptscope
