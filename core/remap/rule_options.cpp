#include "core/remap/rule_options.h"

#include "core/io/local_file.h"
#include "core/remap/funasr.h"
#include "core/remap/rules_file.h"

#include <algorithm>

namespace ckptscope {

Rules loadRules(const RuleOptions& options)
{
    Rules rules;
    for (const std::string& file : options.files) {
        std::ranges::move(readRules(*openLocalFile(file)), std::back_inserter(rules));
    }
    if (options.scopeMap) {
        rules.push_back(parseScopeMap(*options.scopeMap));
    }
    if (options.excludes) {
        std::ranges::move(parseExcludes(*options.excludes), std::back_inserter(rules));
    }
    return rules;
}

} // namespace ckptscope
