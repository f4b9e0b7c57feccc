#pragma once

#include "core/export/export.h"

namespace ckptscope {

/// "201 tensors, 438.0 MB, safetensors".
std::string headlineOf(const ExportJob& job);
/// Where the values come from, and what is filled, left out or left behind. Lists name at most `mostNames` folds,
/// and go on in indented lines where they are too long for one.
std::vector<std::string> summaryLines(const ExportJob& job, size_t mostNames);

} // namespace ckptscope
