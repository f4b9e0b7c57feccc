#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope::megatron {

/// Whether metadata.json names one of Megatron's distributed formats.
bool isDistributedFolder(const Folder& folder);
/// A DCP folder whose layers and experts are stacked. The weights go under "model", unstacked.
Contents readDistributed(const FolderPtr& folder, bool useMasters);

} // namespace ckptscope::megatron
