#pragma once

#include "core/suggest/pairing/pairing.h"

namespace ckptscope::suggest {

/// Asks about flat parameters and slices whose layout only the model shows. Returns the model keys that this explains.
std::set<size_t> explainUnjoined(Pairing& pairing);

} // namespace ckptscope::suggest
