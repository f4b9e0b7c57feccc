#pragma once

#include "core/suggest/fixes/regroup_steps.h"

/// The released name of RegroupSteps.
namespace ckptscope::suggest {

using Route = RegroupSteps;

} // namespace ckptscope::suggest
