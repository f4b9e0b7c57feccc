#pragma once

#include "core/values/health.h"

namespace ckptscope {

/// Adds what is wrong with the files: absent or cut ones, and zip members that do not match their CRC, with the
/// `tensors` that lie in them.
void checkFiles(const Contents& contents, const std::vector<NamedTensor>& tensors, const Work& work, Health& health);

} // namespace ckptscope
