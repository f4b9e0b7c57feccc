#pragma once

#include "core/tensor/checkpoint.h"

/// Megatron's `torch` format: one file for each tensor-, pipeline- and expert-parallel rank.
namespace ckptscope::megatron {

/// "mp_rank_01_002".
bool isRankFolderName(const std::string& name);
bool isLegacyFolder(const Folder& folder);
/// The merged weights go under "model".
Contents readLegacy(const Folder& folder, bool useMasters);

} // namespace ckptscope::megatron
