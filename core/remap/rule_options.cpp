#include "core/remap/rule_options.h"

#include "core/io/error.h"
#include "core/io/platform/local_file.h"
#include "core/remap/decided_rules.h"
#include "core/remap/funasr.h"
#include "core/remap/rule_json.h"

#include <algorithm>

namespace ckptscope {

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
    if (options.loraAlpha) {
        validate(rules.emplace_back(Rule{MergeLoraRule{.settings = {*options.loraAlpha}}}));
    }
    for (const std::string& folder : options.adapters) {
        const AdapterPath adapter(std::filesystem::absolute(folder).lexically_normal());
        adapter.open();
        rules.push_back({MergeLoraRule{adapter}});
    }
    for (const std::string& file : options.files) {
        DecidedRules read = readDecidedRules(*openLocalFile(file));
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
    openAdapters(rules);
    return loaded;
}

} // namespace ckptscope
