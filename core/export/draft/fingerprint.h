#pragma once

#include "core/export/export.h"

namespace ckptscope {

/// For ExportJob::fingerprint. It goes by what is done to which file's tensors, and not by how the rules are written.
std::function<std::string()> fingerprinterOf(const Plan& plan, const ExportJob& job);
/// The part of a fingerprint that is the same wherever the files are read from.
std::string workPartOf(const std::string& fingerprint);

} // namespace ckptscope
