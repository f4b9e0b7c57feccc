#pragma once

#include "core/io/byte_source.h"

#include <filesystem>

namespace ckptscope {

/// Opens a file for reading. It holds a descriptor only while it is among the most recently read, and
/// a read fails if the file has changed since this call.
SourcePtr openLocalFile(const std::filesystem::path& path);

} // namespace ckptscope
