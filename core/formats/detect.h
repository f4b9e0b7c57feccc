#pragma once

#include "core/io/byte_source.h"

namespace ckptscope {

enum class FileFormat { Safetensors, Torch, Json };

/// Goes by content, never by name. For anything else it throws an Error that says what the file is instead.
FileFormat detectFormat(const ByteSource& source);

} // namespace ckptscope
