#pragma once

#include "core/io/byte_source.h"

namespace ckptscope {

/// What a gzip file expands to. This reads all of it once, since it records its length only modulo 4 GiB.
SourcePtr gunzipped(const SourcePtr& file);

} // namespace ckptscope
