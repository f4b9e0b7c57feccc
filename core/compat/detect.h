#pragma once

#include "core/io/byte_source.h"
#include "core/io/error.h"

/// The formats of single files that the first release knew.
namespace ckptscope {

enum class FileFormat { Safetensors, Torch, Json };

/// Goes by content, never by name. For anything else it throws an Error that says what the file is instead.
FileFormat detectFormat(const ByteSource& source);
/// Whether detectFormat threw this for a file that is like nothing that it knows.
bool isOfUnknownFormat(const Error& error);

} // namespace ckptscope
