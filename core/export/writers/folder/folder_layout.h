#pragma once

#include "core/export/layout.h"

namespace ckptscope {

/// Safetensors shards, their index, and the config and tokenizer files that `from_pretrained` needs.
/// Refuses what would load as another model, and adds to the selection's warnings what is absent or may not fit.
std::vector<FileLayout> layoutFolder(const Plan& plan, Selection& selection, int64_t maxShardBytes);

} // namespace ckptscope
