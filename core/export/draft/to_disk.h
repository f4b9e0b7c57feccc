#pragma once

#include "core/export/export.h"

/// An export to a disk, by one process or in parts by many. Whatever is killed or runs twice, the target is the old
/// output or the whole new one.
namespace ckptscope {

ExportResult exportToDisk(const ExportJob& job, const ExportProgress& progress, const std::stop_token& stop);

/// Makes the checks of an export, and leaves a draft for the parts.
void prepareParts(const ExportJob& job, const std::stop_token& stop);
/// One of `count` parts of about equal size, which do not overlap.
ExportResult writePart(const ExportJob& job, int64_t index, int64_t count, const std::stop_token& stop);
/// Reads every part back, and publishes the output if all are there. Otherwise it throws, and the draft stays.
ExportResult publishParts(const ExportJob& job, const std::stop_token& stop);
/// How many bytes the parts say that they have written. Unset if there is no draft with this fingerprint.
std::optional<int64_t> bytesInParts(const ExportJob& job, const std::string& fingerprint);

} // namespace ckptscope
