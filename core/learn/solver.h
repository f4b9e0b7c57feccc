#pragma once

#include "core/learn/learn.h"
#include "core/learn/ledger.h"

namespace ckptscope::learn {

/// Goes from the targets whose values say the most to those whose values say nothing. Empty if the two sides are
/// unrelated.
Solutions solveAll(Example& example, Ledger::NameGuess names, Work work, Learning learning);

} // namespace ckptscope::learn
