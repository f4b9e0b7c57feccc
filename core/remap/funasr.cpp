#include "core/remap/funasr.h"

#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

constexpr std::string_view fallbackPrefix = "module.";

std::string prefixOf(std::string_view item)
{
    const bool isNone = std::ranges::equal(item, std::string_view("none"), {},
                                           [](unsigned char letter) { return std::tolower(letter); });
    return isNone ? "" : std::string(item);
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
