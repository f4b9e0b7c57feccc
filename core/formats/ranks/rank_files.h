#pragma once

#include "core/tensor/checkpoint.h"

/// State dicts that each rank saved by itself, such as verl's `model_world_size_N_rank_R.pt`.
namespace ckptscope {

/// The one file that stands for the model's ranks in a folder, if there is one.
std::optional<std::string> findRankFile(const Folder& folder);

/// `file`, or if that is one of a stated number of ranks and cannot be read, another of them that can.
std::string readableRank(const Folder& folder, const std::string& file);

/// If `opened`, read from `file`, is one rank of several, merges it with the others beside it. Otherwise returns it
/// as it is. One rank is never passed off as the whole: what cannot be merged is unreadable.
Contents mergeRankFiles(const Folder& folder, const std::string& file, Contents opened);

} // namespace ckptscope
