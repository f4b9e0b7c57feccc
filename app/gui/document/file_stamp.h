#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope::gui {

/// Changes when one of the checkpoint's files does, or its run gets another step. It asks the disk, so it is not for
/// the GUI thread.
size_t stampOf(const Checkpoint& checkpoint);

} // namespace ckptscope::gui
