#pragma once

#include "core/formats/format.h"

/// The formats that ckptscope reads, and the questions that their table answers.
namespace ckptscope {

/// In the order in which they are asked.
const std::vector<Format>& allFormats();

/// Null if none claims it.
const Format* formatClaiming(const Candidate& candidate);
const Format* formatOfFolder(const FolderPtr& folder);
/// Null unless it is a file with all of its tensors, such as safetensors.
const Format* tensorFileFormatOf(const Candidate& candidate);
/// Whether these were read from one such file, and no other format has taken them over.
bool isPlainTensorFile(const Contents& contents);

/// Whether it ends as files of tensors usually do.
bool hasTensorFileEnding(std::string_view name);
/// Whether some format keeps a part of a checkpoint under this name: a rank's file, a tracker or a config.
bool isOwnFileOfAFormat(const std::string& name);
/// With those that opening did not need, and some of them twice.
std::vector<SourcePtr> allFilesOf(const Contents& contents);

} // namespace ckptscope
