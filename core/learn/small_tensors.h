#pragma once

#include "core/learn/search.h"

/// Targets whose own values say too little: biases, norms, counters and masks.
namespace ckptscope::learn {

/// From the modules that a solved tensor of its own module comes from, with its rows moved as that one's are.
std::optional<Solution> followModule(Example& example, const Ledger& ledger, size_t target);

/// For fine-tuned vectors: each takes the closest source in its layer, and the layers vote on which that is.
void settleByVote(Example& example, Ledger& ledger, Search& search, const std::vector<size_t>& targets);

/// The likeliest unused source, if its values do not speak against it.
std::optional<Solution> chooseByName(Example& example, Ledger& ledger, Search& search, size_t target);

/// Unset if an unused source could be what it was made from.
std::optional<Solution> asConstant(Example& example, const Ledger& ledger, size_t target);

} // namespace ckptscope::learn
