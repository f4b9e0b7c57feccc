#pragma once

#include "core/tensor/checkpoint.h"

/// What HuggingFaceStorageWriter(save_distributed=True) writes: valid safetensors files that hold each rank's slices
/// under the names of the whole tensors.
namespace ckptscope::dcp {

bool isSliceFileName(const std::string& name);
/// Whether a safetensors file, as readSafetensors gives it, records where its tensors lie in larger ones.
bool holdsSlices(const Contents& file);
/// Merges `file` with the other ranks' beside it.
Contents readSlices(const Folder& folder, const std::string& file);

} // namespace ckptscope::dcp
