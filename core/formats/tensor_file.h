#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope {

/// One safetensors or torch.save file.
Contents readTensorFile(const SourcePtr& source);

} // namespace ckptscope
