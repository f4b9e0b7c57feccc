#include "core/remap/funasr.h"

#include "core/io/error.h"
#include "core/text/json.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope {
namespace {

constexpr std::string_view fallbackPrefix = "module.";

std::string prefixOf(std::string_view item)
{
    return lowerCase(item) == "none" ? "" : std::string(item);
}

/// The items of a setting joined by commas, or nothing if the text lacks it.
std::optional<std::string> settingIn(const std::string& text, const std::string& name)
{
    const std::string quoted = R"("(?:[^"\\\n]|\\.)*"|'[^'\n]*')";
    std::string value;
    if (!RE2::PartialMatch(text,
                           R"((?:^|[\s+"'{(,-]))" + name + R"(["']?(?:[ \t]*[:=]|[ \t])[ \t]*()" + quoted +
                               R"(|\[[^\]]*\]|(?:\r?\n[ \t]*- [^\n]*)+|\S*))",
                           &value)) {
        return std::nullopt;
    }
    const auto unquoted = [](std::string item) {
        // Hydra takes a comma only within quotes, which the shell's must then enclose.
        while (item.size() >= 2 && item.front() == item.back() && (item.front() == '"' || item.front() == '\'')) {
            item = item.front() == '"' ? parseJson(item, {}).get<std::string>() : item.substr(1, item.size() - 2);
        }
        return item;
    };
    if (!value.starts_with('[') && !trimmed(value).starts_with("- ")) {
        return value == "null" || value == "None" ? "" : unquoted(value);
    }
    std::vector<std::string> items;
    std::string item;
    const RE2 next("(" + quoted + R"(|[^\s,\[\]-][^\s,\]]*))");
    for (re2::StringPiece rest = value; RE2::FindAndConsume(&rest, next, &item);) {
        items.push_back(unquoted(item));
    }
    return fmt::format("{}", fmt::join(items, ","));
}

} // namespace

ScopeMapRule parseScopePairs(std::string_view text)
{
    const auto items = split(text, ',');
    if (items.size() % 2 != 0) {
        throw Error(ErrorKind::BadRules, {},
                    text.empty()
                        ? "the scope map is empty"
                        : fmt::format("the scope map '{}' has an odd number of items ({})", text, items.size()),
                    "Give pairs, as in encoder.,speech.,student.,None");
    }
    ScopeMapRule rule;
    for (size_t i = 0; i < items.size(); i += 2) {
        rule.pairs.push_back({prefixOf(items[i]), prefixOf(items[i + 1])});
    }
    return rule;
}

Rule parseScopeMap(std::string_view text)
{
    ScopeMapRule rule = parseScopePairs(text);
    if (!isModuleFallback(rule.pairs.back())) {
        rule.pairs.push_back({std::string(fallbackPrefix), ""});
    }
    return {std::move(rule)};
}

Rules parseExcludes(std::string_view text)
{
    Rules rules;
    for (const std::string_view prefix : split(text, ',')) {
        if (prefix.empty()) {
            throw Error(ErrorKind::BadRules, {},
                        fmt::format("the excludes '{}' have an empty item, which would exclude every key", text),
                        "Give one or more prefixes, with no stray comma");
        }
        rules.push_back({KeepRule{std::string(prefix), Syntax::Prefix}});
    }
    return rules;
}

Rules parseFunAsrSettings(std::string_view text)
{
    const std::string whole(trimmed(text));
    const auto scopeMap = settingIn(whole, "scope[_-]map");
    const auto excludes = settingIn(whole, "excludes");
    if (!scopeMap && !excludes) {
        return parseFunAsrSettings(
            "scope_map: " +
            (contains(whole, "\"") || contains(whole, "'") || whole.starts_with('[') ? whole : inlineJson(whole)));
    }
    // FunASR has its last pair even with no scope map.
    Rules rules{parseScopeMap(scopeMap && !scopeMap->empty() ? *scopeMap : "module.,None")};
    if (excludes && !excludes->empty()) {
        std::ranges::move(parseExcludes(*excludes), std::back_inserter(rules));
    }
    return rules;
}

std::string scopeMapText(const ScopeMapRule& rule)
{
    std::string text;
    for (const auto& [source, target] : rule.pairs) {
        text += fmt::format("{}{},{}", text.empty() ? "" : ",", source.empty() ? "None" : source,
                            target.empty() ? "None" : target);
    }
    return text;
}

bool isModuleFallback(const ScopeMapRule::Pair& pair)
{
    return pair.source == fallbackPrefix && pair.target.empty();
}

} // namespace ckptscope
