#include "core/suggest/fixes/selectors.h"

#include "core/io/error.h"
#include "core/remap/pointing/generalise.h"
#include "core/suggest/outline/lexicon.h"
#include "core/tensor/fold.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <utility>

namespace ckptscope::suggest {
namespace {

constexpr size_t mostPatterns = 200;

/// The texts of a rule that alternatives can stand in.
std::vector<std::string*> patternsIn(Rule& rule)
{
    using Texts = std::vector<std::string*>;
    return std::visit(
        Overloaded{[](MapRule& map) { return Texts{&map.from, &map.to}; },
                   [](DropRule& drop) { return Texts{&drop.keys}; }, [](KeepRule& keep) { return Texts{&keep.keys}; },
                   [](TransformRule& each) { return Texts{&each.keys}; },
                   [](CustomRule& each) { return Texts{&each.keys}; }, [](auto& /*other*/) { return Texts(); }},
        rule.action);
}

/// Unset unless the rules are the same but for one word of each pattern.
std::optional<Rule> merged(Rules rules)
{
    Rule result = rules[0];
    const std::vector<std::string*> texts = patternsIn(result);
    for (size_t place = 0; place < texts.size(); ++place) {
        std::vector<std::string> options;
        for (Rule& rule : rules) {
            options.push_back(rule.action.index() == result.action.index() ? std::exchange(*patternsIn(rule)[place], {})
                                                                           : "(");
        }
        const bool areSame = std::ranges::count(options, options[0]) == std::ssize(options);
        const auto text = areSame && place > 0 ? std::optional(options[0]) : alternativesOf(options);
        if (!text) {
            return std::nullopt;
        }
        *texts[place] = *text;
    }
    // With no word in common, they read better apart.
    const bool sharesText = std::ranges::any_of(
        texts, [](const std::string* text) { return !RE2::FullMatch(*text, R"(\^?\([^()]*\)\$?)"); });
    return !texts.empty() && (sharesText || texts.size() == 1) &&
                   std::ranges::count(rules, rules[0]) == std::ssize(rules)
               ? std::optional(result)
               : std::nullopt;
}

} // namespace

std::vector<std::string> selectorsFor(std::string_view key, const std::vector<std::string_view>& peers)
{
    std::vector<std::string> selectors;
    const std::string general = allLayersPattern(key, false).substr(1);
    const auto segments = split(general, '.');
    const auto isTelling = [](std::string_view segment) {
        return Lexicon::get().roleOf(segment).empty() || Lexicon::get().stale.contains(segment);
    };
    if (Lexicon::get().stale.contains(segments.back())) {
        selectors.emplace_back(segments.back());
    }
    for (size_t end = 1; end <= segments.size(); ++end) {
        const std::span scope = std::span(segments).first(end);
        const std::string_view rest = end == segments.size() ? "$" : "";
        if (end == 1) {
            selectors.push_back(fmt::format("^{}{}", scope[0], rest));
        }
        for (size_t size = 1; size <= std::min<size_t>(end, 3); ++size) {
            if (!scope.last(size)[0].starts_with('{') && isTelling(scope.last(size)[0]) &&
                (size >= end || !scope[end - size - 1].starts_with("lora_"))) { // not by the adapter's name
                selectors.push_back(fmt::format("{}", fmt::join(scope.last(size), ".")));
            }
        }
        selectors.push_back(fmt::format("^{}{}", fmt::join(scope, "."), rest));
    }
    // Some layers and not others.
    const auto literal = split(key, '.');
    for (size_t end = 1; end <= literal.size(); ++end) {
        const std::string_view scope = key.substr(0, literal[end - 1].data() + literal[end - 1].size() - key.data());
        const std::string_view above = key.substr(0, scope.size() - literal[end - 1].size());
        std::vector<int64_t> numbers;
        for (const std::string_view peer : parseNatural(literal[end - 1]) ? peers : std::vector<std::string_view>()) {
            const std::string_view rest = peer.starts_with(above) ? peer.substr(above.size()) : "";
            if (const auto number = parseNatural(rest.substr(0, rest.find('.')))) {
                numbers.push_back(*number);
            }
        }
        if (!numbers.empty()) {
            selectors.push_back("^" + escapePattern(above) + numberSetText(numbers));
            selectors.push_back(selectors.back() + escapePattern(key.substr(scope.size())) + "$");
        }
        selectors.push_back(exactPattern(scope, end == literal.size()));
    }
    return selectors;
}

std::optional<std::string> alternativesOf(const std::vector<std::string>& patterns)
{
    const bool isAnchored = patterns[0].starts_with('^');
    const bool isClosed = patterns[0].ends_with('$');
    std::vector<std::string> bodies;
    for (const std::string& pattern : patterns) {
        if (pattern.starts_with('^') != isAnchored || pattern.ends_with('$') != isClosed ||
            pattern.find_first_of("()\\") != std::string::npos) {
            return std::nullopt;
        }
        bodies.push_back(
            pattern.substr(isAnchored ? 1 : 0, pattern.size() - (isAnchored ? 1 : 0) - (isClosed ? 1 : 0)));
    }
    const std::string text = alternativesText(bodies);
    const std::string_view choice = std::string_view(text).substr(text.find('('), text.find(')') - text.find('(') + 1);
    const bool isPlain = choice.find_first_of(".{}*") == std::string_view::npos && !contains(choice, "||") &&
                         !contains(choice, "(|") && !contains(choice, "|)");
    return isPlain ? std::optional(fmt::format("{}{}{}", isAnchored ? "^" : "", text, isClosed ? "$" : ""))
                   : std::nullopt;
}

Rules mergeAlternatives(Rules rules, const std::function<bool(const Rules&)>& stillHolds)
{
    constexpr size_t mostAlternatives = 6;
    for (size_t first = 0; first < rules.size(); ++first) {
        Rules group{rules[first]};
        Rules shorter(rules.begin(), rules.begin() + static_cast<ptrdiff_t>(first) + 1);
        for (size_t other = first + 1; other < rules.size(); ++other) {
            group.push_back(rules[other]);
            if (const auto one = group.size() <= mostAlternatives ? merged(group) : std::nullopt) {
                shorter[first] = *one;
            } else {
                group.pop_back();
                shorter.push_back(rules[other]);
            }
        }
        try {
            rules = group.size() > 1 && stillHolds(shorter) ? shorter : rules;
        } catch (const Error&) { // in the new order an index came out negative
            continue;
        }
    }
    return rules;
}

std::vector<std::string> patternsFor(const std::vector<std::string>& wanted, std::vector<std::string> others)
{
    std::vector<std::string> patterns;
    std::vector<std::string_view> left(wanted.begin(), wanted.end());
    while (!left.empty() && patterns.size() < mostPatterns) {
        std::pair<int64_t, std::string> best;
        for (const std::string& text : selectorsFor(left[0], left)) {
            const auto pattern = compilePattern(Syntax::Segments, text);
            const auto matches = [&pattern](std::string_view key) { return pattern->matches(key); };
            if (const auto count = matches(left[0]) ? std::ranges::count_if(left, matches) : 0;
                count > best.first && std::ranges::none_of(others, matches)) {
                best = {count, text};
            }
        }
        if (best.first == 0) {
            left.erase(left.begin());
            continue;
        }
        const auto pattern = compilePattern(Syntax::Segments, patterns.emplace_back(best.second));
        const auto covered =
            std::ranges::stable_partition(left, [&pattern](std::string_view key) { return !pattern->matches(key); });
        others.insert(others.end(), covered.begin(), covered.end());
        left.erase(covered.begin(), covered.end());
    }
    return patterns;
}

Rules rulesFor(const Rule& kind, const std::vector<std::string>& wanted, std::vector<std::string> others)
{
    Rules rules;
    for (const std::string& pattern : patternsFor(wanted, std::move(others))) {
        std::visit(
            [&pattern](auto& action) {
                if constexpr (requires { action.keys; }) {
                    action.keys = pattern;
                }
            },
            rules.emplace_back(kind).action);
    }
    return mergeAlternatives(std::move(rules), [](const Rules& /*merged*/) { return true; });
}

} // namespace ckptscope::suggest
