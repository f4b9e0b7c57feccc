#pragma once

#include "core/remap/rule.h"

namespace ckptscope {

/// The ways to give rules on a command line.
struct RuleOptions {
    std::vector<std::string> files{};
    std::optional<std::string> scopeMap{};
    std::optional<std::string> excludes{};
    /// Each is one rule as JSON.
    std::vector<std::string> inlineRules{};
    bool dequantize = false;
    /// Files or folders.
    std::vector<std::string> adapters{};
    /// For the adapters that record none. If all do, it merges the LoRA pairs inside the checkpoint.
    std::optional<double> loraAlpha{};
    /// One for each adapter, or one for all.
    std::vector<double> loraStrengths{};
    /// Each is ESPnet's FILE:SRC:DST:EXCLUDES.
    std::vector<std::string> initParams{};
};

/// Dequantizing and merging, which need the names as saved; then the files' rules, the inline ones, the scope map, the
/// excludes and the further sources.
Rules loadRules(const RuleOptions& options);

} // namespace ckptscope
