#pragma once

#include "core/io/folder.h"

namespace ckptscope {

/// A folder at `path` with these files in it, by their relative paths.
FolderPtr folderOfSources(std::string path, const std::map<std::string, SourcePtr>& files);

} // namespace ckptscope
