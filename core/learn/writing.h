#pragma once

#include "core/learn/ledger.h"
#include "core/learn/script.h"
#include "core/model/architecture.h"

namespace ckptscope::learn {

/// Adds the rules that make the solved targets from the sources. With `dropsTheRest`, unused sources are dropped.
void writeSolutions(Example& example, const Solutions& solutions, const Architectures& configs, bool dropsTheRest,
                    Script& script);

} // namespace ckptscope::learn
