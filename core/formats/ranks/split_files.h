#pragma once

#include "core/tensor/checkpoint.h"

/// Models that are cut over several files, none of which records how.
namespace ckptscope {

/// Makes the tensors of `contents`, which were read from `location`, unreadable if that file is one slice of a
/// model-parallel set. Where it only may be, this raises a doubt.
void refuseOneSlice(const Location& location, Contents& contents);

/// The rows of a whole `wq` by Meta's and Mistral's params.json, or 0.
int64_t declaredQueryRows(const Folder& folder);

/// Keeps every name and shape for browsing.
void makeAllUnreadable(Node& tree, const std::string& reason);

} // namespace ckptscope
