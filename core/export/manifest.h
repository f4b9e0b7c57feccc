#pragma once

#include "core/export/layout.h"
#include "core/io/folder.h"

/// An exported folder lists its own files, so that replacing it can never delete anyone else's.
namespace ckptscope {

constexpr std::string_view manifestName = ".ckptscope-export.json";

/// With only names, a file that has been changed since cannot be told.
std::string manifestText(const std::vector<std::string>& fileNames);
std::string manifestText(const std::vector<FileLayout>& files);

/// The entries that no export wrote, or that have changed since.
std::vector<std::string> foreignEntries(const Folder& folder);

} // namespace ckptscope
