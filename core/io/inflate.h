#pragma once

#include "core/io/byte_source.h"

namespace ckptscope {

/// The `size` bytes that a raw deflate stream expands to. Reading front to back is fastest.
/// Unless `crc` is 0, the read that reaches the end checks it.
SourcePtr inflatedSource(SourcePtr compressed, int64_t size, uint32_t crc);

} // namespace ckptscope
