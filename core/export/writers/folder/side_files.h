#pragma once

#include "core/export/layout.h"
#include "core/export/writers/folder/folder_config.h"

namespace ckptscope {

/// Copies of the generation config, the tokenizer with its chat templates, the processor, and the code that they or the
/// config name. Each kind comes whole from one folder: the model's, a merged adapter's or the checkpoint's. Warns of
/// the files that cannot come along.
std::vector<FileLayout> layoutSideFiles(const Plan& plan, const FolderConfig& config, Selection& selection);

} // namespace ckptscope
