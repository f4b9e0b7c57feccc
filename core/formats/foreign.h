#pragma once

#include "core/formats/format.h"
#include "core/io/error.h"

namespace ckptscope {

/// For a file that no format claims: what it is instead, and what to do with it.
Error foreignFile(const Candidate& candidate);

} // namespace ckptscope
