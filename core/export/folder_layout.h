#pragma once

#include "core/export/layout.h"

namespace ckptscope {

/// Safetensors shards, their index, and the config and tokenizer files that `from_pretrained` needs.
/// Adds to the selection's warnings if there is no config.
std::vector<FileLayout> layoutFolder(const Plan& plan, Selection& selection, int64_t maxShardBytes);

} // namespace ckptscope
