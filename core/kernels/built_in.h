#pragma once

#include "core/kernels/aten_interface.h"

namespace ckptscope::kernels {

/// The module's work in plain loops. Weights come out with the same bits, and statistics to within rounding.
const AtenInterface& builtInArithmetic();

/// Keeps LibTorch from ever being loaded: for builds without it, and for Python, which may have its own.
void useBuiltInArithmetic();

} // namespace ckptscope::kernels
