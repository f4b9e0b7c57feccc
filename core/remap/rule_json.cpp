#include "core/remap/rule_json.h"

#include "core/io/error.h"
#include "core/places/place.h"
#include "core/remap/rules/kinds.h"
#include "core/remap/sources.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace ckptscope {
namespace {

using FieldType = FieldSpec::Type;

[[noreturn]] void reject(std::string cause, std::string wayOut = {})
{
    throw Error(ErrorKind::BadRules, {}, std::move(cause), std::move(wayOut));
}

bool isRequired(FieldType type)
{
    return type == FieldType::Text || type == FieldType::TextList || type == FieldType::Pairs ||
           type == FieldType::Choice;
}

bool isWhole(const Json& value)
{
    constexpr double largest = 1e12;
    return value.is_number_integer() && std::abs(value.get<double>()) <= largest;
}

bool isPairOfTexts(const Json& pair)
{
    return pair.is_array() && pair.size() == 2 && pair[0].is_string() && pair[1].is_string();
}

Json chosenValue(const FieldSpec& field, const Json& word)
{
    std::vector<std::string_view> words;
    for (const FieldSpec::Choice& choice : field.choices) {
        if (!choice.word.empty() && word == Json(words.emplace_back(choice.word))) {
            return choice.value;
        }
    }
    reject(fmt::format(R"("{}" must be "{}" or "{}")", field.name, fmt::join(words.begin(), words.end() - 1, R"(", ")"),
                       words.back()));
}

/// What a rules file says, as FieldSpec::set takes it. Null if the field is left out.
Json valueIn(const Json& rule, const FieldSpec& field, const std::filesystem::path& folder = {})
{
    const Json& value = member(rule, field.name);
    const auto suiting = [&](bool suits, std::string_view what) {
        if (!suits) {
            reject(value.is_null() ? fmt::format("it needs \"{}\" as {}", field.name, what)
                                   : fmt::format("\"{}\" must be {}", field.name, what));
        }
        return value;
    };
    if (value.is_null() && !isRequired(field.type)) {
        return {};
    }
    switch (field.type) {
    case FieldType::Text:
    case FieldType::OptionalText: return suiting(value.is_string(), "a string");
    case FieldType::TextList:
        return value.is_string()
                   ? Json::array({value})
                   : suiting(value.is_array() && std::ranges::all_of(value, &Json::is_string), "a list of strings");
    case FieldType::Whole: return suiting(isWhole(value), "a whole number up to 10^12");
    case FieldType::Wholes:
        return suiting(value.is_array() && std::ranges::all_of(value, isWhole), "a list of whole numbers");
    case FieldType::Real: return suiting(value.is_number(), "a number");
    case FieldType::Reals:
        return suiting(value.is_array() && std::ranges::all_of(value, &Json::is_number), "a list of numbers");
    case FieldType::Flag: return suiting(value.is_boolean(), "true or false");
    case FieldType::Choice:
    case FieldType::OptionalChoice: return chosenValue(field, value);
    case FieldType::Pairs:
        return suiting(value.is_array() && std::ranges::all_of(value, isPairOfTexts),
                       R"(a list such as [["encoder.", "speech."], ["module.", ""]])");
    case FieldType::NumbersByName:
        return suiting(value.is_object() && std::ranges::all_of(value, &Json::is_number), R"(like {"q_proj": 32})");
    case FieldType::Folder: break;
    }
    const auto path = suiting(value.is_string(), "a string").get<std::string>();
    return path.empty() ? Json() : Json(wholePath(path, folder).string());
}

/// What FieldSpec::get gave, as a rules file has it.
Json spelling(const FieldSpec& field, const Json& value, const std::filesystem::path& folder)
{
    if (!field.choices.empty()) {
        const int chosen = value.is_boolean() ? static_cast<int>(value.get<bool>()) : value.get<int>();
        return std::ranges::find(field.choices, chosen, &FieldSpec::Choice::value)->word;
    }
    if (field.type == FieldType::Folder && !folder.empty() && !hasScheme(value.get<std::string>())) {
        const auto relative =
            std::filesystem::path(value.get<std::string>()).lexically_relative(wholePath(absolute(folder)));
        return relative.empty() || *relative.begin() == ".." ? value : Json(relative.string());
    }
    return field.type == FieldType::TextList && value.size() == 1 ? value[0] : value;
}

} // namespace

Rule parseRuleOfKind(const RuleKind& kind, const Json& json, const std::filesystem::path& folder)
{
    Rule rule = blankRule(kind);
    for (const FieldSpec& field : kind.fields) {
        if (const Json value = valueIn(json, field, folder); !value.is_null()) {
            field.set(rule.action, value);
        }
    }
    rule.enabled = valueIn(json, {"enabled", FieldType::Flag}) != false;
    if (const Json note = valueIn(json, {"note", FieldType::OptionalText}); !note.is_null()) {
        rule.note = note.get<std::string>();
    }
    if (const Json source = valueIn(json, {"source", FieldType::OptionalText}); !source.is_null()) {
        rule.source = source.get<std::string>();
        rule.source.erase(0, rule.source.starts_with(sourceMark) ? 1 : 0);
    }
    // A misspelt field must not be ignored.
    for (const auto& [name, value] : json.items()) {
        if (name != "rule" && name != "enabled" && name != "note" && name != "source" &&
            std::ranges::count(kind.fields, name, &FieldSpec::name) == 0) {
            reject(fmt::format("it has the unknown field \"{}\"", name));
        }
    }
    validate(rule);
    return rule;
}

Rule parseRule(const Json& json, const std::filesystem::path& folder)
{
    const auto name = valueIn(json, {"rule", FieldType::Text}).get<std::string>();
    std::vector<std::string_view> names;
    for (const RuleKind& kind : ruleKinds()) {
        if (names.emplace_back(kind.name) == name) {
            return parseRuleOfKind(kind, json, folder);
        }
    }
    reject(fmt::format("there is no rule \"{}\"", name),
           fmt::format("The rules are {} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back()));
}

Json ruleJson(const Rule& rule, const std::filesystem::path& folder)
{
    const RuleKind& kind = kindOf(rule);
    Json json{{"rule", kind.name}};
    for (const FieldSpec& field : kind.fields) {
        if (const Json value = field.get(rule.action); isRequired(field.type) || value != field.get(kind.blank)) {
            appendMember(json, std::string(field.name), spelling(field, value, folder));
        }
    }
    if (!rule.source.empty()) {
        json["source"] = rule.source;
    }
    if (!rule.enabled) {
        json["enabled"] = false;
    }
    if (!rule.note.empty()) {
        json["note"] = rule.note;
    }
    return json;
}

} // namespace ckptscope
