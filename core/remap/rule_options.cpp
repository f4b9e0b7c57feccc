#include "core/remap/rule_options.h"

#include "core/io/error.h"
#include "core/places/place.h"
#include "core/remap/decided_rules.h"
#include "core/remap/funasr.h"
#include "core/remap/quantization.h"
#include "core/remap/rule_json.h"
#include "core/remap/sources.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

Rules mergeRules(const RuleOptions& options)
{
    std::vector<MergeLoraRule> merges;
    bool isAlphaTaken = false;
    for (const std::string& path : options.adapters) {
        MergeLoraRule& merge = merges.emplace_back(MergeLoraRule{AdapterPath(wholePath(path))});
        if (!knowsItsAlpha(merge.adapter->open()) && options.loraAlpha) {
            merge.settings.alpha = *options.loraAlpha;
            isAlphaTaken = true;
        }
    }
    if (options.loraAlpha && !isAlphaTaken) {
        merges.insert(merges.begin(), {.settings = {*options.loraAlpha}});
    }
    const std::vector<double>& strengths = options.loraStrengths;
    if (!strengths.empty() && (merges.empty() || (strengths.size() > 1 && strengths.size() != merges.size()))) {
        throw Error(ErrorKind::BadArgument, {},
                    fmt::format("there are {} for {}", counted(std::ssize(strengths), "strength"),
                                counted(std::ssize(merges), "adapter")),
                    "Give one for each adapter, or one for all");
    }
    Rules rules;
    for (MergeLoraRule& merge : merges) {
        merge.strength = strengths.empty() ? 1 : strengths[std::min(rules.size(), strengths.size() - 1)];
        if (options.loraAlpha) { // an adapter's rule would take 0 for none
            validate({MergeLoraRule{.settings = {*options.loraAlpha}}});
        }
        validate(rules.emplace_back(Rule{merge}));
    }
    return rules;
}

} // namespace

Rules loadRules(const RuleOptions& options)
{
    return loadDecidedRules(options).rules;
}

DecidedRules loadDecidedRules(const RuleOptions& options)
{
    DecidedRules loaded;
    Rules& rules = loaded.rules;
    if (options.dequantize) {
        rules.push_back({DequantizeRule{}});
    }
    std::ranges::move(mergeRules(options), std::back_inserter(rules));
    for (const std::string& file : options.files) {
        DecidedRules read = readDecidedRules(*openFileAt(file));
        std::ranges::move(read.rules, std::back_inserter(rules));
        std::ranges::move(read.decisions, std::back_inserter(loaded.decisions));
    }
    for (const std::string& text : options.inlineRules) {
        try {
            rules.push_back(parseRule(parseJson(text, {})));
        } catch (const Error& error) {
            throw Error(ErrorKind::BadRules, "the rule " + text, error.cause(), "docs/rules.md describes each rule");
        }
    }
    if (options.scopeMap) {
        rules.push_back(parseScopeMap(*options.scopeMap));
    }
    if (options.excludes) {
        std::ranges::move(parseExcludes(*options.excludes), std::back_inserter(rules));
    }
    for (const std::string& text : options.initParams) {
        Rules added = parseInitParam(text, rules);
        const SourceRule& source = *sourceRuleOf(added[0]);
        if (const CheckpointPtr opened = source.openFile(); options.dequantize && quantizationOf(*opened)) {
            added.insert(added.begin() + 1, Rule{.action = DequantizeRule{}, .source = source.name});
        }
        std::ranges::move(added, std::back_inserter(rules));
    }
    openAdapters(rules);
    return loaded;
}

} // namespace ckptscope
