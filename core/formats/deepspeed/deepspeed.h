#pragma once

#include "core/formats/deepspeed/placeholders.h"
#include "core/tensor/checkpoint.h"

namespace ckptscope::deepspeed {

/// Reads a tag folder. The weights, under "module", are rank 0's state dict with the fp32 masters, the frozen
/// weights and the ties put back.
Contents read(const Folder& folder, bool useMasters);

} // namespace ckptscope::deepspeed
