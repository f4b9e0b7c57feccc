#pragma once

#include "core/suggest/pairing/pairing.h"

/// The released name of Explanation.
namespace ckptscope::suggest {

using Lead = Explanation;

} // namespace ckptscope::suggest
