#pragma once

#include "core/remap/plan.h"

/// The way back from a plan's result to its checkpoint.
namespace ckptscope {

struct Reversal {
    struct Loss {
        /// "Rule 3 (drop) leaves these out".
        std::string why;
        /// Of the checkpoint.
        std::vector<std::string> keys;

        /// The sentence with its keys.
        std::string text() const;
    };

    Rules rules{};
    /// What the result no longer holds, so that it must come from the original.
    std::vector<Loss> losses{};
};

/// Throws an Error if the plan has a conflict, or a rule that could not apply.
Reversal reversalOf(const Plan& plan);

} // namespace ckptscope
