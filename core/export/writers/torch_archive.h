#pragma once

#include "core/export/layout.h"

namespace ckptscope {

/// As torch.save writes one tensor by itself, with no dict around it.
FileLayout layoutBareTensor(const OutputTensor& output);

} // namespace ckptscope
