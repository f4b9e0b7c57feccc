#pragma once

#include "core/export/export.h"

namespace ckptscope {

/// The checks that touch the data, which runExport makes before it writes: every file that is needed is there and
/// long enough, and a sample of each master weight rounds to its 16-bit copy.
void verifySources(const ExportJob& job, const std::stop_token& stop = {});

/// The part of that which reads nothing: throws if a file that they need is absent or cut off.
void requireFiles(const std::vector<OutputTensor>& tensors);

} // namespace ckptscope
