#pragma once

#include "core/learn/value_check.h"
#include "core/remap/decision.h"

/// Works out the rules of a port from the same weights in two layouts.
namespace ckptscope {

struct Lesson {
    /// Of the example, under the rules that were learnt.
    Plan plan{};
    /// Parallel to its targets.
    KeyChecks checks{};
    /// False if the values are unrelated, and then no rule was added.
    bool isRelated = false;

    int64_t count(Support support) const;
    bool explainsAll() const { return isRelated && count(Support::Unexplained) == 0; }
    /// "290 exact, 2 by name only".
    std::string countsText() const;
};

enum class Learning : uint8_t {
    /// The two are one model, so what the first has too much is dropped, and what it lacks may be a constant.
    WholePort,
    /// The checkpoint is some fine-tune of the model, so only where its values lie can be learnt.
    LayoutOnly,
};

/// Adds to the rules of `start`, whose model is the example's target. Throws an Error if a side has no values.
Lesson learnRules(const Plan& start, const ValueOptions& options = {}, Learning learning = Learning::WholePort);

} // namespace ckptscope
