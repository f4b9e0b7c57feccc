#pragma once

#include "core/io/json.h"
#include "core/tensor/checkpoint.h"

/// Where the Hugging Face config of a model or a checkpoint is found.
namespace ckptscope {

constexpr const char* modelConfigName = "config.json";

/// The text of the config that a spec or a `--values` file was built with; empty if it has none.
std::string recordedConfigText(const Contents& contents);

/// The folder whose config and tokenizer are about these weights. Null for a spec and a `--values` file: they are
/// carried around, so what lies beside them says nothing about them.
FolderPtr describingFolder(const Contents& contents);

/// From either place; null if there is none.
Json readModelConfig(const Contents& contents);

} // namespace ckptscope
