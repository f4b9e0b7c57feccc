#pragma once

#include "core/export/export.h"

namespace ckptscope {

/// One line of Python that loads the output of an export into `model`, or makes `model` from it.
std::string loadingLine(const ExportJob& job);
/// The same for an output that is called otherwise where Python runs.
std::string loadingLine(const ExportJob& job, const std::string& output);

} // namespace ckptscope
