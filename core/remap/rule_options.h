#pragma once

#include "core/remap/rule.h"

namespace ckptscope {

/// The ways to give rules on a command line.
struct RuleOptions {
    std::vector<std::string> files{};
    std::optional<std::string> scopeMap{};
    std::optional<std::string> excludes{};
};

/// The files' rules in order, then the scope map, then the excludes.
Rules loadRules(const RuleOptions& options);

} // namespace ckptscope
