#pragma once

#include "core/export/export.h"
#include "core/places/place.h"

/// An export to S3. No object shows until all of them have been uploaded.
namespace ckptscope {

/// Unset for an output on a disk. Throws an Error for a place that cannot be written to.
std::optional<RemotePlace> bucketOutputOf(const ExportOptions& options);

bool existsInBucket(const RemotePlace& target);
/// As checkDestination.
void checkBucketDestination(const RemotePlace& target, const ExportOptions& options,
                            const std::vector<std::filesystem::path>& inputs);
ExportResult exportToBucket(const RemotePlace& target, const ExportJob& job, const ExportProgress& progress,
                            const std::stop_token& stop);

} // namespace ckptscope
