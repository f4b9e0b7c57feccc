#pragma once

#include "core/io/folder.h"

namespace ckptscope {

/// As `locate`, for a path on this machine's disks.
Location locateLocally(const std::filesystem::path& path);

} // namespace ckptscope
