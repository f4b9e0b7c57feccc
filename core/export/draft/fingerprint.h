#pragma once

#include "core/export/export.h"

namespace ckptscope {

/// For ExportJob::fingerprint. It goes by what is done to which file's tensors, and not by how the rules are written.
std::function<std::string()> fingerprinterOf(const Plan& plan, const ExportJob& job);

enum class SeenFrom : uint8_t { Window, Host };
/// The same in a window that reads over ssh and on that host, as long as both see the same work on the same files.
std::string hostWorkOf(const Plan& plan, const ExportJob& job, SeenFrom viewpoint);

} // namespace ckptscope
