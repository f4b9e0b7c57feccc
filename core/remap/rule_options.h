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
    /// PEFT adapter folders.
    std::vector<std::string> adapters{};
    /// Merges the LoRA pairs inside the checkpoint.
    std::optional<double> loraAlpha{};
};

/// Dequantizing and merging, which need the names as saved; then the files' rules, the inline ones, the scope map and
/// the excludes.
Rules loadRules(const RuleOptions& options);

} // namespace ckptscope
