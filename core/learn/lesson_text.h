#pragma once

#include "core/learn/learn.h"

/// A lesson as both front ends show it.
namespace ckptscope {

/// Keys that differ only in their layer, and have the same support for the same reason.
struct CheckedKeys {
    Support support = Support::Unexplained;
    /// "layers.{0-29}.attn.q_proj.weight".
    std::string keys{};
    /// How close they are, or why they are no better.
    std::string detail{};
};

/// The worst first.
std::vector<CheckedKeys> checkedKeysOf(const Lesson& lesson);
/// The keys of the example's source that no rule uses or drops, folded.
std::vector<std::string> unusedKeysOf(const Lesson& lesson);
/// One or two sentences.
std::string outcomeOf(const Lesson& lesson);

} // namespace ckptscope
