#pragma once

#include "core/formats/config_file.h"
#include "core/text/json.h"

/// Where the Hugging Face config of a model or a checkpoint is found.
namespace ckptscope {

/// The folder whose config and tokenizer are about these weights. Null for a spec and a `--values` file: they are
/// carried around, so what lies beside them says nothing about them.
FolderPtr describingFolder(const Contents& contents);

/// From either place; null if there is none.
Json readModelConfig(const Contents& contents);

} // namespace ckptscope
