#pragma once

#include "core/io/byte_source.h"

namespace ckptscope {

/// What a zstd stream expands to. It is read once here, since a streamed frame does not state its size.
/// Reading front to back is fastest.
SourcePtr zstdSource(SourcePtr compressed);

} // namespace ckptscope
