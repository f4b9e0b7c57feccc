#pragma once

#include "core/learn/script.h"
#include "core/remap/plan.h"

/// Other ways to lay out the tensors around a fault, which all have the right shapes.
namespace ckptscope::verify {

struct Alternative {
    /// What was wrong, if this mends it: "the rotary layout".
    std::string cause{};
    /// Rounds of steps on the model's keys.
    std::vector<std::vector<learn::KeyStep>> rounds{};
    /// Of the plan's rules.
    std::set<size_t> removed{};

    /// The plan's rules with this change, here alone or in every layer. Throws an Error if no pattern can spell it.
    Rules appliedTo(const Plan& plan, bool everywhere) const;
    Alternative then(const Alternative& other) const;
};

/// For these targets, which are in the order of execution with the latest last. `rivals` may change places with them.
std::vector<Alternative> alternativesFor(const Plan& plan, const std::vector<size_t>& targets,
                                         const std::vector<size_t>& rivals);

/// Those in which the weights of this module change places with a rival's.
std::vector<Alternative> swapsOf(const Plan& plan, std::string_view module, const std::vector<size_t>& rivals);

} // namespace ckptscope::verify
