#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope::deepspeed {

/// Reads a tag folder. The weights, under "module", are rank 0's state dict with the fp32 masters, the frozen
/// weights and the ties put back.
Contents read(const Folder& folder, bool useMasters);

/// Under ZeRO-3 a plain `state_dict()` holds placeholders of shape [0]. If a dict has a weight or bias like that,
/// this marks its empty floating vectors as not saved.
void markPlaceholders(Node& tree);

} // namespace ckptscope::deepspeed
