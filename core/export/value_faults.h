#pragma once

#include "core/export/selection.h"
#include "core/io/error.h"

/// What can show only while values are read, in the same words whether they go to a file or into memory.
namespace ckptscope {

Error failureIn(const OutputTensor& output, const Error& error);
std::string damageWarning(const std::set<std::string>& files);
std::string overflowWarning(DType dtype, int64_t values, const std::vector<std::string>& keys);

} // namespace ckptscope
