#pragma once

#include "core/suggest/pairing/pairing.h"

namespace ckptscope::suggest {

/// Runs every step, so that each unresolved key is in an explanation.
Pairing investigate(const Plan& plan, const std::stop_token& stop);
/// Only the steps that pair keys.
Pairing pairWhatCorresponds(const Plan& plan, const std::stop_token& stop);

} // namespace ckptscope::suggest
