#pragma once

#include "core/io/byte_source.h"

#include <optional>

namespace ckptscope {

/// One byte for each character of a text in UTF-8. The first read goes through all of it, and throws unless it has
/// `size` characters, all below 256. Without a size, that happens at once.
SourcePtr latin1Source(SourcePtr text, std::optional<int64_t> size);

} // namespace ckptscope
